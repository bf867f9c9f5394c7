// GPT-2, with its learned positions and a bias on everything.
#include "compiler/description/TensorViews.h"
#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

static Value gpt2Layer(LayerBuilder &b, Value x) {
  Value h = b.layerNorm(x, "attn_norm");
  Value q = b.projectQueries(h, "attn_q");
  Value k = b.projectKV(h, "attn_k");
  Value v = b.projectKV(h, "attn_v");
  x = b.add(x, b.projectOutput(b.attention(q, b.appendKV(k, v)), "attn_output"));
  return b.add(x, b.feedForward(b.layerNorm(x, "ffn_norm"), "ffn", Activation::TanhGELU));
}

static Value gpt2Model(ModelBuilder &b) {
  Value tokens = b.embedding();
  Value x = b.add(tokens.getLoc(), tokens, b.positionEmbedding());
  return b.logits(b.layers(x, gpt2Layer));
}

static void readGpt2FolderKeys(KeyReader &keys, FolderSettings &settings) {
  if (!keys.get<bool>("scale_attn_weights", true))
    settings.hyperparameters.scoreScale = 1;
  keys.requireNeutral("scale_attn_by_inverse_layer_idx", false);
  keys.requireNeutral("add_cross_attention", false);
  for (size_t layer = 0; layer < settings.hyperparameters.layers.size(); ++layer)
    for (const char *suffix : {"weight", "bias"})
      settings.promisedTensors[fmt::format("blk.{}.attn_qkv.{}", layer, suffix)] = "n_layer";
}

/// A folder stores a layer's matrices as inputs x outputs. Quantized ones are read the usual way
/// up.
static Status transposeMatrices(ModelDescription &model) {
  Transposer transpose;
  for (auto &[name, tensor] : model.weights)
    if (name.starts_with("blk.") && tensor.shape.size() == 2 && !isQuantized(tensor.type))
      tensor = transpose(std::move(tensor));
  return {};
}

Architecture gpt2() {
  Conventions conventions = {
      .architecture = "gpt2",
      .norm = NormKind::Layer,
      .hasRope = false,
      .folderTypes = {{"gpt2",
                       {{"layer_norm_epsilon", 1e-5},
                        {"n_embd", 768},
                        {"n_head", 12},
                        {"n_layer", 12},
                        {"n_positions", 1024},
                        {"tie_word_embeddings", true}}}},
      .folderKeyAliases = {{"hidden_size", "n_embd"},
                           {"intermediate_size", "n_inner"},
                           {"layer_norm_eps", "layer_norm_epsilon"},
                           {"max_position_embeddings", "n_positions"},
                           {"num_attention_heads", "n_head"},
                           {"num_hidden_layers", "n_layer"}},
      .activationKey = "activation_function",
      .activationNames = {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"},
      .feedForwardRatio = 4,
      .readFolderKeys = readGpt2FolderKeys,
      .folderPrefix = "transformer.",
      .folderLayerPrefix = "h.",
      .outerModules = {{"token_embd", "wte"}, {"position_embd", "wpe"}, {"output_norm", "ln_f"}},
      .layerModules = {{"attn_norm", "ln_1"},
                       {"attn_qkv", "attn.c_attn"},
                       {"attn_output", "attn.c_proj"},
                       {"ffn_norm", "ln_2"},
                       {"ffn_up", "mlp.c_fc"},
                       {"ffn_down", "mlp.c_proj"}},
      // The causal mask, which old versions of transformers saved.
      .ignoredFolderTensors = {".attn.bias", ".attn.masked_bias"},
      .convertFolderTensors = transposeMatrices,
  };
  return {conventions, gpt2Model};
}

} // namespace ingot
