// Llama, with the models that share its layers, such as Mistral and SmolLM.
#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

static Value llamaLayer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  Value q = b.rope(b.projectQueries(h, "attn_q"), llm::RopePairs::Adjacent);
  Value k = b.rope(b.projectKV(h, "attn_k"), llm::RopePairs::Adjacent);
  Value v = b.projectKV(h, "attn_v");
  Value context = b.attention(q, b.appendKV(k, v));
  x = b.add(x, b.projectOutput(context, "attn_output"));
  return b.add(x, b.gatedFeedForward(b.rmsNorm(x, "ffn_norm"), "ffn", Activation::SiLU));
}

static Value llamaModel(ModelBuilder &b) { return b.logits(b.layers(b.embedding(), llamaLayer)); }

Architecture llama() {
  FolderType llamaFolder = {
      .modelType = "llama",
      .defaults = {{"max_position_embeddings", 2048}, {"rms_norm_eps", 1e-6}, {"rope_theta", 1e4}},
  };
  FolderType mistralFolder = {
      .modelType = "mistral",
      .defaults = {{"max_position_embeddings", 131072},
                   {"num_key_value_heads", 8},
                   {"rms_norm_eps", 1e-6},
                   {"rope_theta", 1e4},
                   {"sliding_window", 4096}},
  };
  Conventions conventions = {
      .architecture = "llama",
      .folderTypes = {llamaFolder, mistralFolder},
      .ggufInterleavesHeads = true,
  };
  return {conventions, llamaModel};
}

} // namespace ingot
