#include "compiler/description/FolderHyperparameters.h"

#include "compiler/description/FolderRope.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

constexpr std::string_view globalType = "full_attention";
constexpr std::string_view windowedType = "sliding_attention";
constexpr std::string_view recurrentType = "linear_attention";

/// Before `layer_types`, a period or a first windowed layer said the same.
std::vector<std::string> deriveLayerTypes(KeyReader &keys, int64_t layers) {
  int64_t period = keys.count("sliding_window_pattern", layers + 1);
  int64_t first = keys.countOrZero("max_window_layers");
  std::vector<std::string> types;
  for (int64_t layer = 0; layer < layers; ++layer) {
    bool isWindowed = keys.has("sliding_window") && layer >= first && (layer + 1) % period != 0;
    types.emplace_back(isWindowed ? windowedType : globalType);
  }
  return types;
}

std::vector<std::string> readLayerTypes(KeyReader &keys, const Conventions &conventions) {
  int64_t layers = keys.count("num_hidden_layers", std::nullopt, KeyReader::maxLayers);
  if (!keys.has("layer_types"))
    return deriveLayerTypes(keys, layers);
  std::vector<std::string_view> known = {windowedType, globalType};
  if (conventions.hasRecurrentLayers)
    known.push_back(recurrentType);
  auto types = keys.get<std::vector<std::string>>("layer_types");
  for (const std::string &type : types)
    if (std::ranges::find(known, type) == known.end())
      keys.refuse("layer_types",
                  fmt::format("has '{}', expected {}", type, fmt::join(known, " or ")));
  if (std::ssize(types) != layers)
    keys.refuse("layer_types", fmt::format("has {} values for {} layers", types.size(), layers));
  types.resize(layers);
  return types;
}

std::vector<LayerSettings> readLayers(KeyReader &keys, const Conventions &conventions,
                                      const FolderType &folderType, int64_t width) {
  LayerSettings common{};
  common.heads = keys.count("num_attention_heads");
  common.kvHeads = keys.count("num_key_value_heads", common.heads);
  if (common.heads % common.kvHeads != 0)
    keys.refuse("num_key_value_heads",
                fmt::format("is {}, which does not divide the {} query heads", common.kvHeads,
                            common.heads));
  common.headSize = keys.count("head_dim", width / common.heads);
  std::optional<int64_t> usualLength;
  if (conventions.feedForwardRatio)
    usualLength = *conventions.feedForwardRatio * width;
  common.feedForwardLength = keys.count("intermediate_size", usualLength);

  std::vector<LayerSettings> layers;
  bool usesWindows =
      keys.get<bool>("use_sliding_window", folderType.defaults.contains("sliding_window"));
  for (const std::string &type : readLayerTypes(keys, conventions)) {
    LayerSettings &layer = layers.emplace_back(common);
    layer.isRecurrent = type == recurrentType;
    if (usesWindows && type == windowedType)
      layer.window = keys.count("sliding_window", std::nullopt, KeyReader::maxPositions);
  }
  return layers;
}

/// config.json also holds notes on training and generation, which transformers ignores for the
/// forward pass, so keys are refused from a list.
void refuseUnsupportedKeys(KeyReader &keys, const Conventions &conventions) {
  keys.choice(conventions.activationKey, conventions.activationNames);
  keys.requireNeutral("attn_logit_softcapping", 0.0);
  keys.requireNeutral("use_bidirectional_attention", false);
  keys.requireNeutral("rope_interleaved", false);
  if (!conventions.onlyDrafts)
    keys.requireNeutral("is_causal", true);
  keys.refuseUnread("per_layer_config");
  keys.refuseUnread("attention_chunk_size");
}

void refuseOtherLoaders(KeyReader &topLevel, const Conventions &conventions) {
  // This is MLX's key. `quantization_config` is read with the tensors.
  if (!topLevel.keysFrom("quantization.").empty())
    topLevel.refuse("quantization", "says that the weights are quantized for MLX, which is not "
                                    "supported; use a GGUF, GPTQ, AWQ or unquantized model");
  if (topLevel.has("auto_map.automodelforcausallm") ||
      topLevel.has("auto_map.automodelforimagetexttotext"))
    topLevel.refuse("auto_map", "says that the model is defined by Python code of its own");
  // With these, transformers reads other files in place of config.json and of the usual weights.
  topLevel.refuseUnread("configuration_files");
  topLevel.requireNeutral("transformers_weights", std::string("model.safetensors"));
  // A multimodal model hands this down to its text model.
  if (!conventions.onlyDrafts)
    topLevel.requireNeutral("is_causal", true);
}

/// transformers lets the usual name of a key override the architecture's own.
void refuseRivalNames(KeyReader &topLevel, const Conventions &conventions, const FolderType &type) {
  for (auto [usual, own] : conventions.folderKeyAliases) {
    auto assumed = type.defaults.find(own);
    if (assumed == type.defaults.end() || !topLevel.holds<int64_t>(usual) ||
        !std::holds_alternative<int64_t>(assumed->second))
      continue;
    if (topLevel.get<int64_t>(usual) !=
        topLevel.get<int64_t>(own, std::get<int64_t>(assumed->second)))
      topLevel.refuse(usual, fmt::format("disagrees with '{}'; keep only the latter", own));
  }
}

/// A config.json that was copied from another model may keep keys that only that one reads.
Metadata::Entries withoutStrayKeys(Metadata::Entries entries, const FolderType &type) {
  for (std::string_view key :
       {"final_logit_softcapping", "max_window_layers", "query_pre_attn_scalar",
        "rope_local_base_freq", "sliding_window", "sliding_window_pattern", "use_sliding_window"})
    if (!type.defaults.contains(key))
      entries.erase(fmt::format("{}{}", type.keyPrefix, key));
  return entries;
}

/// In a type that has no windows, transformers' masks ignore the key but its cache obeys it, so no
/// reading of it gives that library's results.
Status refuseStrayWindow(const Metadata &config, const FolderType &type, int64_t context) {
  constexpr std::string_view key = "sliding_window";
  KeyReader keys(config, std::string(type.keyPrefix), {});
  if (type.defaults.contains(key) || !keys.holds<int64_t>(key) ||
      !keys.get<bool>("use_sliding_window", true))
    return keys.status();
  auto types =
      keys.get<std::vector<std::string>>("layer_types", std::vector{std::string(windowedType)});
  if (auto window = keys.get<int64_t>(key);
      window > 0 && window < context && std::ranges::count(types, windowedType) > 0)
    keys.refuse(key, fmt::format("is {}, but the type '{}' has no window; remove the key, or name "
                                 "a type that has one, such as 'mistral' in place of 'llama'",
                                 window, type.modelType));
  return keys.status();
}

Metadata::Entries defaultsNotSetToNull(const Config &config, const FolderType &type) {
  Metadata::Entries defaults = type.defaults;
  for (const std::string &key : config.nulls)
    if (key.starts_with(type.keyPrefix))
      defaults.erase(key.substr(type.keyPrefix.size()));
  return defaults;
}

} // namespace

Result<FolderSettings> readFolderSettings(const Config &config, const std::string &file,
                                          const Conventions &conventions, const FolderType &type) {
  Metadata metadata(file, withoutStrayKeys(config.entries, type));
  KeyReader topLevel(metadata, "", {});
  refuseOtherLoaders(topLevel, conventions);
  refuseRivalNames(topLevel, conventions, type);
  KeyReader keys(metadata, std::string(type.keyPrefix), defaultsNotSetToNull(config, type),
                 conventions.folderKeyAliases);

  FolderSettings settings{};
  Hyperparameters &model = settings.hyperparameters;
  model.contextLength =
      keys.count("max_position_embeddings", std::nullopt, KeyReader::maxPositions);
  model.embeddingLength = keys.count("hidden_size");
  model.norm = conventions.norm;
  model.normEpsilon =
      keys.positive(model.norm == NormKind::Rms ? "rms_norm_eps" : "layer_norm_eps");
  if (keys.has("vocab_size"))
    model.vocabularySize = keys.count("vocab_size");
  if (keys.has("query_pre_attn_scalar"))
    model.scoreScale = 1 / std::sqrt(keys.positive("query_pre_attn_scalar"));
  model.logitSoftCap = keys.positiveIfSet("final_logit_softcapping");
  model.layers = readLayers(keys, conventions, type, model.embeddingLength);
  if (conventions.readFolderKeys)
    conventions.readFolderKeys(keys, settings);
  if (conventions.hasRope)
    readFolderRopes(keys, conventions, model);
  refuseUnsupportedKeys(keys, conventions);

  if (!topLevel.get<bool>("tie_word_embeddings", keys.get<bool>("tie_word_embeddings", false)) &&
      !conventions.onlyDrafts)
    settings.promisedTensors["output.weight"] = "tie_word_embeddings";
  auto attending = std::ranges::find(model.layers, false, &LayerSettings::isRecurrent);
  if (keys.get<bool>("attention_bias", false) && attending != model.layers.end())
    settings.promisedTensors[fmt::format("blk.{}.attn_q.bias", attending - model.layers.begin())] =
        "attention_bias";
  if (keys.get<bool>("mlp_bias", false))
    settings.promisedTensors["blk.0.ffn_up.bias"] = "mlp_bias";

  INGOT_TRY(topLevel.status());
  INGOT_TRY(keys.status());
  INGOT_TRY(refuseStrayWindow(Metadata(file, config.entries), type, model.contextLength));
  return settings;
}

} // namespace ingot
