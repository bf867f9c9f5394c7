// The models of Qwen3 whose feed-forward networks are mixtures of experts.
#include "compiler/models/Architecture.h"
#include "compiler/models/Experts.h"

using mlir::Value;

namespace ingot {

static Value qwen3MoeLayer(LayerBuilder &b, Value x) {
  x = b.add(x, qwen3Attention(b, b.rmsNorm(x, "attn_norm")));
  checkpointBeforeRouter(b, x);
  Value h = b.rmsNorm(x, "ffn_norm");
  return b.add(x, mixExperts(b, h, h, b.hyperparameters().own<ExpertSettings>(), Activation::SiLU));
}

static Value qwen3MoeModel(ModelBuilder &b) {
  return b.logits(b.layers(b.embedding(), qwen3MoeLayer));
}

static void readQwen3MoeGgufKeys(KeyReader &keys, Hyperparameters &model) {
  // Without a length of their own, the chosen experts share out the layer's.
  int64_t shared = model.layers.front().feedForwardLength / keys.count("expert_used_count");
  model.ownSettings = readGgufExperts(keys, std::max<int64_t>(shared, 1));
}

static void readQwen3MoeFolderKeys(KeyReader &keys, FolderSettings &settings) {
  ExpertSettings experts = readFolderExperts(keys, "num_experts_per_tok");
  experts.normalized = keys.get<bool>("norm_topk_prob", false);
  settings.hyperparameters.ownSettings = experts;

  constexpr std::string_view dense = "gives some layers no experts, which is not supported";
  if (keys.count("decoder_sparse_step", 1) != 1)
    keys.refuse("decoder_sparse_step", dense);
  if (!keys.get<std::vector<int64_t>>("mlp_only_layers", std::vector<int64_t>()).empty())
    keys.refuse("mlp_only_layers", dense);

  // Unlike the dense models, these have a window in every layer or in none.
  std::optional<int64_t> window;
  if (keys.get<bool>("use_sliding_window") && keys.has("sliding_window"))
    window = keys.count("sliding_window", std::nullopt, KeyReader::maxPositions);
  for (LayerSettings &layer : settings.hyperparameters.layers)
    layer.window = window;
}

static Status stackExperts(ModelDescription &model) {
  return stackFolderExperts(model, model.hyperparameters.own<ExpertSettings>().count);
}

Architecture qwen3Moe() {
  Metadata::Entries defaults = qwenFolderDefaults();
  defaults.insert({{"intermediate_size", 6144},
                   {"moe_intermediate_size", 768},
                   {"num_experts", 128},
                   {"num_experts_per_tok", 8},
                   {"num_key_value_heads", 4}});
  Conventions conventions = {
      .architecture = "qwen3moe",
      .readGgufKeys = readQwen3MoeGgufKeys,
      .folderTypes = {{"qwen3_moe", defaults}},
      .readFolderKeys = readQwen3MoeFolderKeys,
      .layerModules = qwenExpertModules(),
      .convertFolderTensors = stackExperts,
  };
  return {conventions, qwen3MoeModel};
}

} // namespace ingot
