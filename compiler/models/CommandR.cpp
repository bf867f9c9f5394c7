// Command R and Command R+, whose attention and MLP work side by side on one norm.
#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

static Value commandRLayer(LayerBuilder &b, Value x) {
  Value h = b.layerNorm(x, "attn_norm");
  // With the MLP first, its gating can join the one launch that projects h five times.
  x = b.add(x, b.gatedFeedForward(h, "ffn", Activation::SiLU));
  Value q = b.projectQueries(h, "attn_q");
  Value k = b.projectKV(h, "attn_k");
  Value v = b.projectKV(h, "attn_v");
  // No GGUF key announces these norms, which only Command R+ has.
  if (b.model.has("blk.0.attn_q_norm.weight")) {
    q = b.layerNorm(q, "attn_q_norm");
    k = b.layerNorm(k, "attn_k_norm");
  }
  q = b.rope(q, llm::RopePairs::Adjacent);
  Value context = b.attention(q, b.appendKV(b.rope(k, llm::RopePairs::Adjacent), v));
  return b.add(x, b.projectOutput(context, "attn_output"));
}

static Value commandRModel(ModelBuilder &b) {
  return b.logits(b.layers(b.embedding(), commandRLayer));
}

/// Both formats have the same key.
static void readLogitScale(KeyReader &keys, Hyperparameters &model) {
  model.logitScale = keys.positiveIfSet("logit_scale");
}

static void readCommandRFolderKeys(KeyReader &keys, FolderSettings &settings) {
  Hyperparameters &model = settings.hyperparameters;
  readLogitScale(keys, model);
  // The first folders give their true length here, and 8192 as `max_position_embeddings`.
  model.contextLength =
      keys.count("model_max_length", model.contextLength, KeyReader::maxPositions);
  if (keys.get<bool>("use_qk_norm", false))
    settings.promisedTensors["blk.0.attn_q_norm.weight"] = "use_qk_norm";
}

Architecture commandR() {
  Conventions conventions = {
      .architecture = "command-r",
      .norm = NormKind::Layer,
      .readGgufKeys = readLogitScale,
      .folderTypes = {{"cohere",
                       {{"layer_norm_eps", 1e-5},
                        {"logit_scale", 0.0625},
                        {"max_position_embeddings", 8192},
                        {"rope_theta", 5e5},
                        {"tie_word_embeddings", true}}}},
      .readFolderKeys = readCommandRFolderKeys,
  };
  return {conventions, commandRModel};
}

} // namespace ingot
