// Gemma 2: every other layer has a window, and scores and logits have soft caps.
#include "compiler/models/Gemma.h"

using mlir::Value;

namespace ingot {

static Value gemma2Layer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  Value q = b.rope(b.projectQueries(h, "attn_q"), llm::RopePairs::Halves);
  Value k = b.rope(b.projectKV(h, "attn_k"), llm::RopePairs::Halves);
  Value v = b.projectKV(h, "attn_v");
  Value context =
      b.attention(q, b.appendKV(k, v), {.defaultScale = gemmaScoreScale(b.hyperparameters(), 46)});
  x = b.add(x, b.rmsNorm(b.projectOutput(context, "attn_output"), "post_attention_norm"));
  return b.add(x, b.rmsNorm(gemmaFeedForward(b, x), "post_ffw_norm"));
}

static Value gemma2Model(ModelBuilder &b) {
  return b.logits(b.layers(gemmaEmbedding(b), gemma2Layer));
}

/// Both formats have the same key.
static void readScoreCap(KeyReader &keys, Hyperparameters &model) {
  model.scoreSoftCap = keys.positiveIfSet("attn_logit_softcapping");
}

Architecture gemma2() {
  Conventions conventions = gemmaConventions("gemma2");
  conventions.ggufDefaults = {{"attention.sliding_window", 4096},
                              {"attention.sliding_window_pattern", 2},
                              {"attn_logit_softcapping", 50.0},
                              {"final_logit_softcapping", 30.0}};
  conventions.readGgufKeys = readScoreCap;
  addGemmaFolderTypes(conventions, "gemma2", "",
                      {{"attn_logit_softcapping", 50.0},
                       {"final_logit_softcapping", 30.0},
                       {"max_position_embeddings", 8192},
                       {"num_hidden_layers", 26},
                       {"query_pre_attn_scalar", 256},
                       {"rope_theta", 1e4},
                       {"sliding_window", 4096},
                       {"sliding_window_pattern", 2}});
  conventions.readFolderKeys = [](KeyReader &keys, FolderSettings &settings) {
    readScoreCap(keys, settings.hyperparameters);
  };
  conventions.ggufAddsOneToNorms = true;
  return {conventions, gemma2Model};
}

} // namespace ingot
