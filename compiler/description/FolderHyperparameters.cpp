#include "compiler/description/FolderHyperparameters.h"

#include "compiler/description/KeyReader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

struct FolderRope {
  RopeSettings settings;
  std::vector<float> divisors;
};

/// Waves that fit the original context often keep their frequency, those that fit it seldom are
/// slowed by the factor, and those between get a blend.
std::vector<float> readLlama3Divisors(KeyReader &keys, const std::string &object, double base,
                                      int64_t dimensions) {
  double factor = keys.positive(object + "factor");
  double fewTurns = keys.positive(object + "low_freq_factor");
  double manyTurns = keys.positive(object + "high_freq_factor");
  double context = keys.positive(object + "original_max_position_embeddings");
  if (manyTurns < fewTurns)
    keys.refuse(object + "high_freq_factor", "is less than 'low_freq_factor'");

  std::vector<float> divisors;
  for (int64_t pair = 0; pair < dimensions / 2; ++pair) {
    double frequency = std::pow(base, -2.0 * double(pair) / double(dimensions));
    double turns = context * frequency / (2 * std::numbers::pi);
    double kept = std::clamp((turns - fewTurns) / (manyTurns - fewTurns), 0.0, 1.0);
    divisors.push_back(1 / (kept + (1 - kept) / factor));
  }
  return divisors;
}

/// `object` holds the scaling, and may hold a base that overrides the key `baseKey`.
FolderRope readRope(KeyReader &keys, const std::string &object, std::string_view baseKey,
                    int64_t dimensions) {
  constexpr std::array<std::string_view, 3> types = {"default", "linear", "llama3"};
  // `type` is the older name.
  keys.ignore(object + "type");
  std::string typeKey = object + (keys.has(object + "rope_type") ? "rope_type" : "type");
  std::string type = keys.choice(typeKey, types);

  FolderRope rope;
  std::string ownBaseKey = object + "rope_theta";
  rope.settings.base = keys.positive(keys.has(ownBaseKey) ? ownBaseKey : baseKey);
  if (type == "linear")
    rope.settings.linearFactor = keys.positive(object + "factor");
  if (type == "llama3")
    rope.divisors = readLlama3Divisors(keys, object, rope.settings.base, dimensions);
  keys.requireNeutral(object + "partial_rotary_factor", 1.0);
  keys.ignore(object + "original_max_position_embeddings");
  return rope;
}

/// transformers 4 has `rope_scaling` beside the bases. Version 5 has `rope_parameters`, with one
/// member for each kind of layer where the kinds differ.
void readRopes(KeyReader &keys, FolderSettings &settings) {
  Hyperparameters &model = settings.hyperparameters;
  std::string object = "rope_scaling.";
  for (const char *newer : {"rope_parameters.", "rope_parameters.full_attention."})
    if (!keys.keysFrom(newer).empty())
      object = newer;
  FolderRope global = readRope(keys, object, "rope_theta", model.ropeDimensions);

  FolderRope windowed = global;
  const std::string windowedObject = "rope_parameters.sliding_attention.";
  if (keys.has("rope_local_base_freq") || !keys.keysFrom(windowedObject).empty())
    windowed = readRope(keys, windowedObject, "rope_local_base_freq", model.ropeDimensions);
  if (windowed.divisors != global.divisors)
    keys.refuse(object + "rope_type", "gives llama3 scaling to only one kind of layer, which is "
                                      "not supported");

  for (LayerSettings &layer : model.layers)
    layer.rope = layer.window ? windowed.settings : global.settings;
  settings.ropeDivisors = global.divisors;

  if (object != "rope_scaling." && !keys.keysFrom("rope_scaling.").empty())
    keys.refuse("rope_scaling", "is ambiguous beside 'rope_parameters'; keep one of them");
  keys.refuseUnread("rope_scaling");
  keys.refuseUnread("rope_parameters");
}

std::vector<bool> readWindowedLayers(KeyReader &keys, int64_t layers) {
  std::vector<bool> windowed;
  if (!keys.has("layer_types")) {
    int64_t period = keys.count("sliding_window_pattern", layers + 1);
    for (int64_t layer = 0; layer < layers; ++layer)
      windowed.push_back(keys.has("sliding_window") && (layer + 1) % period != 0);
    return windowed;
  }
  for (const std::string &type : keys.get<std::vector<std::string>>("layer_types")) {
    if (type != "sliding_attention" && type != "full_attention")
      keys.refuse("layer_types",
                  fmt::format("has '{}', expected sliding_attention or full_attention", type));
    windowed.push_back(type == "sliding_attention");
  }
  if (std::ssize(windowed) != layers)
    keys.refuse("layer_types", fmt::format("has {} values for {} layers", windowed.size(), layers));
  windowed.resize(layers);
  return windowed;
}

std::vector<LayerSettings> readLayers(KeyReader &keys) {
  LayerSettings layer{};
  layer.heads = keys.count("num_attention_heads");
  layer.kvHeads = keys.count("num_key_value_heads", layer.heads);
  if (layer.heads % layer.kvHeads != 0)
    keys.refuse(
        "num_key_value_heads",
        fmt::format("is {}, which does not divide the {} query heads", layer.kvHeads, layer.heads));
  layer.feedForwardLength = keys.count("intermediate_size");

  std::vector<LayerSettings> layers;
  int64_t count = keys.count("num_hidden_layers", std::nullopt, KeyReader::maxLayers);
  bool usesWindows = keys.get<bool>("use_sliding_window", true);
  for (bool isWindowed : readWindowedLayers(keys, count)) {
    layers.push_back(layer);
    if (usesWindows && isWindowed)
      layers.back().window = keys.count("sliding_window", std::nullopt, KeyReader::maxPositions);
  }
  return layers;
}

/// config.json also holds notes on training and generation, which transformers ignores for the
/// forward pass, so keys are refused from a list.
void refuseUnsupportedKeys(KeyReader &keys, const Conventions &conventions) {
  keys.choice(conventions.activationKey, conventions.activationNames);
  keys.requireNeutral("partial_rotary_factor", 1.0);
  keys.requireNeutral("attn_logit_softcapping", 0.0);
  keys.requireNeutral("use_bidirectional_attention", false);
  keys.requireNeutral("rope_interleaved", false);
  keys.requireNeutral("is_causal", true);
  keys.refuseUnread("per_layer_config");
  keys.refuseUnread("attention_chunk_size");
}

void refuseOtherLoaders(KeyReader &topLevel) {
  for (const char *key : {"quantization_config", "quantization"})
    if (!topLevel.keysFrom(fmt::format("{}.", key)).empty())
      topLevel.refuse(key, "says that the weights are quantized, which is not supported in a "
                           "folder; use the unquantized model with --quantize, or a GGUF");
  if (topLevel.has("auto_map.automodelforcausallm"))
    topLevel.refuse("auto_map", "says that the model is defined by Python code of its own");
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
  Metadata metadata(file, config.entries);
  KeyReader topLevel(metadata, "", {});
  refuseOtherLoaders(topLevel);
  KeyReader keys(metadata, std::string(type.keyPrefix), defaultsNotSetToNull(config, type));
  refuseUnsupportedKeys(keys, conventions);

  FolderSettings settings{};
  Hyperparameters &model = settings.hyperparameters;
  model.contextLength =
      keys.count("max_position_embeddings", std::nullopt, KeyReader::maxPositions);
  model.embeddingLength = keys.count("hidden_size");
  model.normEpsilon = keys.positive("rms_norm_eps");
  if (keys.has("vocab_size"))
    model.vocabularySize = keys.count("vocab_size");
  if (keys.has("query_pre_attn_scalar"))
    model.scoreScale = 1 / std::sqrt(keys.positive("query_pre_attn_scalar"));
  model.logitSoftCap = keys.positiveIfSet("final_logit_softcapping");
  model.layers = readLayers(keys);
  model.headSize = keys.count("head_dim", model.embeddingLength / model.layers.front().heads);
  if (model.headSize % 2 != 0)
    keys.refuse("head_dim", fmt::format("is {}, expected an even number", model.headSize));
  model.ropeDimensions = model.headSize;
  readRopes(keys, settings);

  if (!topLevel.get<bool>("tie_word_embeddings", keys.get<bool>("tie_word_embeddings", false)))
    settings.promisedTensors["output.weight"] = "tie_word_embeddings";
  if (keys.get<bool>("attention_bias", false))
    settings.promisedTensors["blk.0.attn_q.bias"] = "attention_bias";
  if (keys.get<bool>("mlp_bias", false))
    settings.promisedTensors["blk.0.ffn_up.bias"] = "mlp_bias";

  INGOT_TRY(topLevel.status());
  INGOT_TRY(keys.status());
  return settings;
}

} // namespace ingot
