#include "compiler/models/Gemma.h"

#include <cmath>

using mlir::Value;

namespace ingot {

Value gemmaEmbedding(ModelBuilder &b) {
  return b.scale(b.embedding(), std::sqrt(b.hyperparameters().embeddingLength));
}

Value gemmaFeedForward(LayerBuilder &b, Value x) {
  return b.gatedFeedForward(b.rmsNorm(x, "ffn_norm"), "ffn", Activation::TanhGELU);
}

std::optional<double> gemmaScoreScale(const Hyperparameters &model, size_t layersOf27B) {
  if (model.layers.size() != layersOf27B)
    return std::nullopt;
  return 1 / std::sqrt(double(model.embeddingLength) / double(model.layers.front().heads));
}

void addGemmaFolderTypes(Conventions &conventions, std::string_view text,
                         std::string_view multimodal, Metadata::Entries defaults) {
  // The published multimodal folders list only what differs from the defaults.
  defaults.insert({{"final_logit_softcapping", 0.0},
                   {"head_dim", 256},
                   {"hidden_size", 2304},
                   {"intermediate_size", 9216},
                   {"num_attention_heads", 8},
                   {"num_key_value_heads", 4},
                   {"rms_norm_eps", 1e-6},
                   {"tie_word_embeddings", true}});
  conventions.folderTypes.push_back({text, defaults});
  if (!multimodal.empty())
    conventions.folderTypes.push_back({multimodal, defaults, "text_config."});
}

Conventions gemmaConventions(std::string_view architecture) {
  return {
      .architecture = architecture,
      .activationKey = "hidden_activation",
      .activationNames = {"gelu_pytorch_tanh", "gelu_new"},
      .layerModules = {{"post_attention_norm", "post_attention_layernorm"},
                       {"ffn_norm", "pre_feedforward_layernorm"},
                       {"post_ffw_norm", "post_feedforward_layernorm"}},
      .ignoredFolderTensors = {"vision_tower.", "multi_modal_projector.", "embed_vision.",
                               "vision_embedder.", "audio_tower.", "embed_audio."},
  };
}

} // namespace ingot
