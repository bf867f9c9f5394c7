// The dense models of Qwen3.
#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

Value qwen3Cache(LayerBuilder &b, Value h) {
  Value k = b.rope(b.rmsNorm(b.projectKV(h, "attn_k"), "attn_k_norm"), llm::RopePairs::Halves);
  return b.appendKV(k, b.projectKV(h, "attn_v"));
}

Value qwen3Attention(LayerBuilder &b, Value h) {
  // Normalize before rotating: the learned per-channel scale does not commute with rope.
  Value q = b.rope(b.rmsNorm(b.projectQueries(h, "attn_q"), "attn_q_norm"), llm::RopePairs::Halves);
  return b.projectOutput(b.attention(q, qwen3Cache(b, h)), "attn_output");
}

Value qwen3Layer(LayerBuilder &b, Value x) {
  x = b.add(x, qwen3Attention(b, b.rmsNorm(x, "attn_norm")));
  return b.add(x, b.gatedFeedForward(b.rmsNorm(x, "ffn_norm"), "ffn", Activation::SiLU));
}

static Value qwen3Model(ModelBuilder &b) { return b.logits(b.layers(b.embedding(), qwen3Layer)); }

Architecture qwen3() {
  Metadata::Entries defaults = qwenFolderDefaults();
  defaults["head_dim"] = 128;
  return {{.architecture = "qwen3", .folderTypes = {{"qwen3", defaults}}}, qwen3Model};
}

} // namespace ingot
