// Qwen2 and Qwen2.5: Llama's layer, with biases on Q, K and V.
#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

static Value qwen2Layer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  Value q = b.rope(b.projectQueries(h, "attn_q"), llm::RopePairs::Halves);
  Value k = b.rope(b.projectKV(h, "attn_k"), llm::RopePairs::Halves);
  Value v = b.projectKV(h, "attn_v");
  Value context = b.attention(q, b.appendKV(k, v));
  x = b.add(x, b.projectOutput(context, "attn_output"));
  return b.add(x, b.gatedFeedForward(b.rmsNorm(x, "ffn_norm"), "ffn", Activation::SiLU));
}

static Value qwen2Model(ModelBuilder &b) { return b.logits(b.layers(b.embedding(), qwen2Layer)); }

Metadata::Entries qwenFolderDefaults() {
  return {{"max_position_embeddings", 32768},
          {"max_window_layers", 28},
          {"rms_norm_eps", 1e-6},
          {"rope_theta", 1e4},
          {"sliding_window", 4096},
          {"use_sliding_window", false}};
}

Architecture qwen2() {
  return {{.architecture = "qwen2", .folderTypes = {{"qwen2", qwenFolderDefaults()}}}, qwen2Model};
}

} // namespace ingot
