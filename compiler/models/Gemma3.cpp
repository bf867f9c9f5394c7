// The text model of Gemma 3.
#include "compiler/models/Architecture.h"

#include <cmath>

using mlir::Value;

namespace ingot {

/// The 27B model scales scores by its width per head, not by its head size. No GGUF key says so,
/// and llama.cpp knows that model by its 62 layers.
static std::optional<double> defaultScoreScale(const Hyperparameters &model) {
  if (model.layers.size() != 62)
    return std::nullopt;
  return 1 / std::sqrt(double(model.embeddingLength) / double(model.layers.front().heads));
}

static Value buildLayer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  // Normalize before rotating: the learned per-channel scale does not commute with rope.
  Value q = b.rope(b.rmsNorm(b.projectQueries(h, "attn_q"), "attn_q_norm"), llm::RopePairs::Halves);
  Value k = b.rope(b.rmsNorm(b.projectKV(h, "attn_k"), "attn_k_norm"), llm::RopePairs::Halves);
  Value v = b.projectKV(h, "attn_v");
  Value context = b.attention(
      q, b.appendKV(k, v), {.spans = true, .defaultScale = defaultScoreScale(b.hyperparameters())});
  x = b.add(x, b.rmsNorm(b.projectOutput(context, "attn_output"), "post_attention_norm"));
  Value fed = b.gatedFeedForward(b.rmsNorm(x, "ffn_norm"), "ffn", Activation::TanhGELU);
  return b.add(x, b.rmsNorm(fed, "post_ffw_norm"));
}

static Value build(ModelBuilder &b) {
  Value x = b.scale(b.embedding(), std::sqrt(b.hyperparameters().embeddingLength));
  return b.logits(b.layers(x, buildLayer));
}

Architecture gemma3() {
  // The published multimodal folders list only what differs from these.
  Metadata::Entries folderDefaults = {
      {"head_dim", 256},
      {"hidden_size", 2304},
      {"intermediate_size", 9216},
      {"max_position_embeddings", 131072},
      {"num_attention_heads", 8},
      {"num_hidden_layers", 26},
      {"num_key_value_heads", 4},
      {"query_pre_attn_scalar", 256},
      {"rms_norm_eps", 1e-6},
      {"rope_local_base_freq", 1e4},
      {"rope_theta", 1e6},
      {"sliding_window", 4096},
      {"sliding_window_pattern", 6},
      {"tie_word_embeddings", true},
  };
  Conventions conventions = {
      .architecture = "gemma3",
      .ggufDefaults = {{"attention.sliding_window_pattern", 6}, {"rope.freq_base_swa", 1e4}},
      .folderTypes = {{"gemma3_text", folderDefaults}, {"gemma3", folderDefaults, "text_config."}},
      .activationKey = "hidden_activation",
      .activationNames = {"gelu_pytorch_tanh", "gelu_new"},
      .layerModules = {{"attn_q_norm", "self_attn.q_norm"},
                       {"attn_k_norm", "self_attn.k_norm"},
                       {"post_attention_norm", "post_attention_layernorm"},
                       {"ffn_norm", "pre_feedforward_layernorm"},
                       {"post_ffw_norm", "post_feedforward_layernorm"}},
      .ggufAddsOneToNorms = true,
  };
  return {conventions, build};
}

} // namespace ingot
