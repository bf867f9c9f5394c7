// The keys and tensors of Gemma 4's files.
#include "compiler/description/TensorViews.h"
#include "compiler/models/Gemma.h"
#include "compiler/models/Gemma4.h"

namespace ingot {
namespace {

/// A sharing layer reads the last cache of its own kind, windowed or global.
int64_t readFirstSharingLayer(KeyReader &keys, std::string_view key, const Hyperparameters &model) {
  llvm::ArrayRef<LayerSettings> layers = model.layers;
  int64_t sharing = keys.countOrZero(key, std::ssize(layers));
  for (const LayerSettings &layer : layers.take_back(sharing)) {
    auto isOfKind = [&](const LayerSettings &other) { return other.window == layer.window; };
    if (llvm::none_of(layers.drop_back(sharing), isOfKind))
      keys.refuse(key, fmt::format("is {}, which leaves no {} layer with a cache to share", sharing,
                                   layer.window ? "windowed" : "global"));
  }
  return std::ssize(layers) - sharing;
}

int64_t readLayerInputLength(KeyReader &keys, std::string_view key, const Hyperparameters &model) {
  return keys.countOrZero(key, KeyReader::maxSize / std::ssize(model.layers));
}

void readGemma4GgufKeys(KeyReader &keys, Hyperparameters &model) {
  Gemma4Settings own{};
  own.firstSharingLayer = readFirstSharingLayer(keys, "attention.shared_kv_layers", model);
  own.layerInputLength = readLayerInputLength(keys, "embedding_length_per_layer_input", model);
  // No key says so, but only the small models read images causally.
  own.hasSpans = own.layerInputLength == 0;
  if (keys.countOrZero("expert_count") > 0)
    own.experts = readGgufExperts(keys);
  model.ownSettings = own;
}

/// The published folders describe the global layers' heads with two keys. transformers rewrites
/// those as an object for each layer, under its index padded with zeros.
void readFolderHeads(KeyReader &keys, std::vector<LayerSettings> &layers, bool valuesAreKeys) {
  bool isPerLayer = !keys.keysFrom("per_layer_config.").empty();
  for (auto [index, layer] : llvm::enumerate(layers)) {
    if (!isPerLayer && !layer.window) {
      layer.headSize = keys.count("global_head_dim", 512);
      if (valuesAreKeys)
        layer.kvHeads = keys.count("num_global_key_value_heads", layer.kvHeads);
    }
    for (size_t digits = 1; digits <= std::to_string(layers.size()).size(); ++digits) {
      std::string object = fmt::format("per_layer_config.{:0{}}.", index, digits);
      layer.headSize = keys.count(object + "head_dim", layer.headSize);
      layer.kvHeads = keys.count(object + "num_key_value_heads", layer.kvHeads);
    }
  }
}

void readGemma4FolderKeys(KeyReader &keys, FolderSettings &settings) {
  Hyperparameters &model = settings.hyperparameters;
  if (model.layers.back().window)
    keys.refuse("layer_types", "must end in a full_attention layer");
  bool valuesAreKeys = keys.get<bool>("attention_k_eq_v", false);
  readFolderHeads(keys, model.layers, valuesAreKeys);

  Gemma4Settings own{};
  own.firstSharingLayer = readFirstSharingLayer(keys, "num_kv_shared_layers", model);
  own.layerInputLength = readLayerInputLength(keys, "hidden_size_per_layer_input", model);
  if (keys.has("use_bidirectional_attention")) {
    keys.choice("use_bidirectional_attention", std::array<std::string_view, 1>{"vision"});
    own.hasSpans = true;
  }
  if (keys.get<bool>("enable_moe_block", false))
    own.experts = readFolderExperts(keys, "top_k_experts");
  model.ownSettings = own;

  bool widensSharingLayers = keys.get<bool>("use_double_wide_mlp", false);
  for (auto [index, layer] : llvm::enumerate(model.layers)) {
    bool shares = int64_t(index) >= own.firstSharingLayer;
    if (shares && widensSharingLayers)
      layer.feedForwardLength *= 2;
    if (!shares && (layer.window || !valuesAreKeys))
      settings.promisedTensors[fmt::format("blk.{}.attn_v.weight", index)] = "attention_k_eq_v";
    if (own.experts)
      settings.promisedTensors[fmt::format("blk.{}.ffn_gate_inp.weight", index)] =
          "enable_moe_block";
  }
}

Status prepareTensors(ModelDescription &model) {
  const Hyperparameters &sizes = model.hyperparameters;
  for (int64_t layer = 0; layer < std::ssize(sizes.layers); ++layer) {
    // The first files had these in every layer, though nothing reads them.
    if (layer >= sizes.own<Gemma4Settings>().firstSharingLayer)
      for (const char *unread : {"attn_k", "attn_v", "attn_k_norm"})
        model.weights.erase(fmt::format("blk.{}.{}.weight", layer, unread));

    // As a constant, each layer's number would need a kernel of its own.
    auto scale = model.weights.find(fmt::format("blk.{}.layer_output_scale.weight", layer));
    if (scale == model.weights.end())
      continue;
    INGOT_TRY(model.checkShape(scale->first, {1}));
    scale->second = selectOutputs(scale->second, sizes.embeddingLength, [](int64_t) { return 0; });
  }
  return {};
}

// Every layer of an assistant shares a cache.

void readAssistantGgufKeys(KeyReader &keys, Hyperparameters &model) {
  for (const char *key : {"attention.shared_kv_layers", "nextn_predict_layers"})
    keys.ignore(key);
  keys.requireNeutral("embedding_length_per_layer_input", 0.0);
  model.ownSettings = Gemma4Settings{.assistedLength = keys.count("embedding_length_out")};
}

void readAssistantFolderKeys(KeyReader &keys, FolderSettings &settings) {
  readFolderHeads(keys, settings.hyperparameters.layers, keys.get<bool>("attention_k_eq_v", false));
  settings.hyperparameters.ownSettings = Gemma4Settings{};
}

/// Its centroids only spare a CPU some of the logits.
Status prepareAssistantTensors(ModelDescription &model) {
  std::erase_if(model.weights,
                [](const auto &entry) { return entry.first.starts_with("masked_emb"); });
  return prepareTensors(model);
}

} // namespace

Conventions gemma4Conventions() {
  Conventions conventions = gemmaConventions("gemma4");
  conventions.ggufDefaults = {{"rope.freq_base_swa", 1e4}};
  conventions.readGgufKeys = readGemma4GgufKeys;
  addGemmaFolderTypes(conventions, "gemma4_text", "gemma4",
                      {{"hidden_size_per_layer_input", 256},
                       {"max_position_embeddings", 131072},
                       {"num_hidden_layers", 30},
                       {"sliding_window", 512},
                       {"sliding_window_pattern", 6}});
  addGemmaFolderTypes(conventions, "gemma4_unified_text", "gemma4_unified",
                      {{"max_position_embeddings", 262144},
                       {"num_hidden_layers", 30},
                       {"sliding_window", 1024},
                       {"sliding_window_pattern", 6},
                       {"use_bidirectional_attention", "vision"}});
  conventions.readFolderKeys = readGemma4FolderKeys;
  conventions.outerModules = {{"per_layer_token_embd", "embed_tokens_per_layer"},
                              {"per_layer_model_proj", "per_layer_model_projection"},
                              {"per_layer_proj_norm", "per_layer_projection_norm"}};
  conventions.layerModules.insert(conventions.layerModules.end(),
                                  {{"inp_gate", "per_layer_input_gate"},
                                   {"proj", "per_layer_projection"},
                                   {"post_norm", "post_per_layer_input_norm"},
                                   {"ffn_gate_inp.scale", "router.scale"},
                                   {"ffn_gate_inp", "router.proj"},
                                   {"ffn_gate_up_exps.weight", "experts.gate_up_proj"},
                                   {"ffn_down_exps.weight", "experts.down_proj"},
                                   {"ffn_down_exps.scale", "router.per_expert_scale"},
                                   {"pre_ffw_norm_2", "pre_feedforward_layernorm_2"},
                                   {"post_ffw_norm_1", "post_feedforward_layernorm_1"},
                                   {"post_ffw_norm_2", "post_feedforward_layernorm_2"},
                                   {"layer_output_scale.weight", "layer_scalar"}});
  conventions.prepareTensors = prepareTensors;
  return conventions;
}

Conventions gemma4AssistantConventions() {
  Conventions conventions = gemma4Conventions();
  conventions.architecture = "gemma4-assistant";
  conventions.onlyDrafts = true;
  conventions.readGgufKeys = readAssistantGgufKeys;
  std::erase_if(conventions.folderTypes,
                [](const FolderType &type) { return type.keyPrefix.empty(); });
  conventions.folderTypes[0].modelType = "gemma4_assistant";
  conventions.folderTypes[1].modelType = "gemma4_unified_assistant";
  conventions.readFolderKeys = readAssistantFolderKeys;
  conventions.outerModules = {{"nextn.pre_projection", "pre_projection"},
                              {"nextn.post_projection", "post_projection"}};
  conventions.unreadFolderPrefix = "masked_embedding.";
  conventions.prepareTensors = prepareAssistantTensors;
  return conventions;
}

} // namespace ingot
