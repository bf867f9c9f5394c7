// Writes llama.cpp's logits to stdout as raw f32 rows: one for each prompt token, then one for each
// token that it goes on to choose greedily. llama_cpp.py builds and runs it.
//
// Usage: LlamaCppLogits MODEL K_TYPE V_TYPE UBATCH EXTRA_ROWS TOKEN...
// The cache types are ggml's numbers.

#include <llama-cpp.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

static int fail(const char *message) {
  std::fprintf(stderr, "%s\n", message);
  return 1;
}

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): only tests call it.
  constexpr int firstToken = 6;
  if (argc <= firstToken)
    return fail("usage: LlamaCppLogits MODEL K_TYPE V_TYPE UBATCH EXTRA_ROWS TOKEN...");
  int extraRows = std::stoi(argv[5]);
  std::vector<llama_token> prompt;
  for (int index = firstToken; index < argc; ++index)
    prompt.push_back(std::stoi(argv[index]));
  int promptSize = static_cast<int>(prompt.size());

  llama_backend_init();
  std::vector<ggml_backend_dev_t> noDevices = {nullptr};
  llama_model_params modelParams = llama_model_default_params();
  modelParams.devices = noDevices.data();
  llama_model_ptr model(llama_model_load_from_file(argv[1], modelParams));
  if (!model)
    return fail("cannot load the model");

  llama_context_params params = llama_context_default_params();
  params.n_ctx = params.n_batch = promptSize + extraRows;
  params.n_ubatch = std::stoi(argv[4]);
  params.n_threads = params.n_threads_batch = 1;
  params.type_k = static_cast<ggml_type>(std::stoi(argv[2]));
  params.type_v = static_cast<ggml_type>(std::stoi(argv[3]));
  // A quantized V cache needs flash attention, which would round an f32 cache to f16.
  params.flash_attn_type = params.type_v == GGML_TYPE_F32 ? LLAMA_FLASH_ATTN_TYPE_DISABLED
                                                          : LLAMA_FLASH_ATTN_TYPE_ENABLED;
  llama_context_ptr context(llama_init_from_model(model.get(), params));
  if (!context)
    return fail("cannot create the context");

  std::vector<int8_t> wanted(promptSize, 1);
  llama_batch batch = llama_batch_get_one(prompt.data(), promptSize);
  batch.logits = wanted.data();
  size_t rowSize = llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
  llama_token chosen = 0;
  for (int step = 0; step <= extraRows; ++step) {
    if (llama_decode(context.get(), batch) != 0)
      return fail("cannot decode");
    for (int index = 0; index < batch.n_tokens; ++index) {
      const float *row = llama_get_logits_ith(context.get(), index);
      if (std::fwrite(row, sizeof(float), rowSize, stdout) != rowSize)
        return fail("cannot write the logits");
      chosen = static_cast<llama_token>(std::max_element(row, row + rowSize) - row);
    }
    batch = llama_batch_get_one(&chosen, 1);
  }
  return 0;
}
