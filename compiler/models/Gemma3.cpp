// The text model of Gemma 3. Its image encoder is in compiler/vision.
#include "compiler/models/Gemma.h"

using mlir::Value;

namespace ingot {

static Value gemma3Layer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  Value q = b.rope(b.rmsNorm(b.projectQueries(h, "attn_q"), "attn_q_norm"), llm::RopePairs::Halves);
  Value k = b.rope(b.rmsNorm(b.projectKV(h, "attn_k"), "attn_k_norm"), llm::RopePairs::Halves);
  Value v = b.projectKV(h, "attn_v");
  Value context =
      b.attention(q, b.appendKV(k, v),
                  {.spans = true, .defaultScale = gemmaScoreScale(b.hyperparameters(), 62)});
  x = b.add(x, b.rmsNorm(b.projectOutput(context, "attn_output"), "post_attention_norm"));
  return b.add(x, b.rmsNorm(gemmaFeedForward(b, x), "post_ffw_norm"));
}

static Value gemma3Model(ModelBuilder &b) {
  return b.logits(b.layers(b.withImages(gemmaEmbedding(b)), gemma3Layer));
}

Architecture gemma3() {
  Conventions conventions = gemmaConventions("gemma3");
  conventions.ggufDefaults = {{"attention.sliding_window_pattern", 6}, {"rope.freq_base_swa", 1e4}};
  addGemmaFolderTypes(conventions, "gemma3_text", "gemma3",
                      {{"max_position_embeddings", 131072},
                       {"num_hidden_layers", 26},
                       {"query_pre_attn_scalar", 256},
                       {"rope_local_base_freq", 1e4},
                       {"rope_theta", 1e6},
                       {"sliding_window", 4096},
                       {"sliding_window_pattern", 6}});
  conventions.ggufAddsOneToNorms = true;
  return {conventions, gemma3Model};
}

} // namespace ingot
