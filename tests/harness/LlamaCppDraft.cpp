// Writes the logits of a GGUF's draft layer, as llama.cpp computes them, to stdout: a raw f32 row
// for each token. stdin has a row for each token too: the state of the position before it.
// llama_cpp.py builds and runs it.
//
// Usage: LlamaCppDraft MODEL TOKEN...

#include <llama-cpp.h>

#include <cstdio>
#include <string>
#include <vector>

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): only tests call it.
  std::vector<llama_token> tokens;
  for (int index = 2; index < argc; ++index)
    tokens.push_back(std::stoi(argv[index]));
  if (tokens.empty())
    return 2;

  llama_backend_init();
  std::vector<ggml_backend_dev_t> noDevices = {nullptr};
  llama_model_params modelParams = llama_model_default_params();
  modelParams.devices = noDevices.data();
  llama_model_ptr model(llama_model_load_from_file(argv[1], modelParams));
  if (!model)
    return 1;
  llama_context_params params = llama_context_default_params();
  params.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
  params.n_ctx = params.n_batch = params.n_ubatch = tokens.size();
  params.n_threads = params.n_threads_batch = 1;
  params.type_k = params.type_v = GGML_TYPE_F32;
  params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context_ptr context(llama_init_from_model(model.get(), params));
  std::vector<float> states(tokens.size() * llama_model_n_embd(model.get()));
  if (!context || std::fread(states.data(), sizeof(float), states.size(), stdin) != states.size())
    return 1;

  std::vector<int8_t> wanted(tokens.size(), 1);
  llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()));
  batch.embd = states.data();
  batch.logits = wanted.data();
  if (llama_decode(context.get(), batch) != 0)
    return 1;
  size_t count = tokens.size() * llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
  return std::fwrite(llama_get_logits(context.get()), sizeof(float), count, stdout) == count ? 0
                                                                                             : 1;
}
