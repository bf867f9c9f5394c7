#include "compiler/description/GgufHyperparameters.h"

#include "compiler/description/KeyReader.h"

#include <array>

namespace ingot {
namespace {

YarnScaling readYarn(KeyReader &keys, double factor, int64_t context) {
  RopeBlend blend = {
      .factor = factor,
      .originalContext =
          keys.positiveIfSet("rope.scaling.original_context_length").value_or(double(context)),
      .fewTurns = keys.positive("rope.scaling.yarn_beta_slow", 1),
      .manyTurns = keys.positive("rope.scaling.yarn_beta_fast", 32)};
  if (blend.manyTurns < blend.fewTurns)
    keys.refuse("rope.scaling.yarn_beta_fast", "is less than 'yarn_beta_slow'");
  keys.requireNeutral("rope.scaling.yarn_ext_factor", 1.0);
  return {blend, keys.get<bool>("rope.scaling.yarn_truncate", true)};
}

RopeSettings readGlobalRope(KeyReader &keys, int64_t context) {
  constexpr std::array<std::string_view, 3> scalings = {"linear", "yarn", "none"};
  std::string scaling = keys.choice("rope.scaling.type", scalings);
  // Early files have the second name.
  double factor = keys.positiveIfSet("rope.scaling.factor")
                      .value_or(keys.positiveIfSet("rope.scale_linear").value_or(1));
  RopeSettings rope = {.base = keys.positive("rope.freq_base", 10000),
                       .amplitude = keys.positive("rope.scaling.attn_factor", 1)};
  if (scaling == "linear")
    rope.linearFactor = factor;
  if (scaling == "yarn") {
    rope.scaling = readYarn(keys, factor, context);
    rope.amplitude *= yarnAmplitude(factor);
  }
  return rope;
}

/// A base of their own also frees windowed layers of any scaling.
RopeSettings readWindowedRope(KeyReader &keys, const RopeSettings &global) {
  if (!keys.has("rope.freq_base_swa"))
    return global;
  return {.base = keys.positive("rope.freq_base_swa"),
          .dimensions = global.dimensions,
          .amplitude = keys.positive("rope.scaling.attn_factor", 1),
          .takesStoredDivisors = false};
}

int64_t readHeadSize(KeyReader &keys, const std::string &suffix, int64_t usual) {
  int64_t size = keys.count("attention.key_length" + suffix, usual);
  std::string valueKey = "attention.value_length" + suffix;
  if (int64_t valueSize = keys.count(valueKey, size); valueSize != size)
    keys.refuse(valueKey,
                fmt::format("is {}, but only the key length, {}, is supported", valueSize, size));
  return size;
}

int64_t readRopeDimensions(KeyReader &keys, std::string_view key, int64_t usual, int64_t headSize) {
  int64_t dimensions = keys.count(key, usual, headSize);
  if (dimensions % 2 != 0)
    keys.refuse(key, fmt::format("is {}, expected an even number", dimensions));
  return dimensions;
}

/// What all global layers have in common, and what all windowed ones do.
struct LayerKinds {
  LayerSettings global;
  LayerSettings windowed;
};

LayerKinds readLayerKinds(KeyReader &keys, const Conventions &conventions, int64_t context,
                          int64_t usualHeadSize) {
  LayerSettings global{}, windowed{};
  global.headSize = readHeadSize(keys, "", usualHeadSize);
  windowed.headSize = readHeadSize(keys, "_swa", global.headSize);
  if (int64_t window = keys.countOrZero("attention.sliding_window", KeyReader::maxPositions))
    windowed.window = window;
  if (!conventions.hasRope)
    return {global, windowed};

  global.rope = readGlobalRope(keys, context);
  global.rope.dimensions =
      readRopeDimensions(keys, "rope.dimension_count", global.headSize, global.headSize);
  windowed.rope = readWindowedRope(keys, global.rope);
  windowed.rope.dimensions = readRopeDimensions(keys, "rope.dimension_count_swa",
                                                global.rope.dimensions, windowed.headSize);
  return {global, windowed};
}

/// The pattern is a flag for each layer, or a period whose last layer is global.
std::vector<bool> readWindowedLayers(KeyReader &keys, int64_t layers) {
  constexpr std::string_view key = "attention.sliding_window_pattern";
  std::vector<bool> windowed;
  if (keys.holds<std::vector<bool>>(key)) {
    windowed = keys.get<std::vector<bool>>(key);
    if (std::ssize(windowed) != layers)
      keys.refuse(key, fmt::format("has {} values for {} layers", windowed.size(), layers));
    windowed.resize(layers);
    return windowed;
  }
  int64_t period = keys.get<int64_t>(key, 0) == 0 ? layers + 1 : keys.count(key);
  for (int64_t layer = 0; layer < layers; ++layer)
    windowed.push_back((layer + 1) % period != 0);
  return windowed;
}

std::vector<LayerSettings> readLayers(KeyReader &keys, const Conventions &conventions,
                                      const Hyperparameters &model) {
  int64_t count = keys.count("block_count", std::nullopt, KeyReader::maxLayers);
  auto heads = keys.countPerLayer("attention.head_count", count);
  auto kvHeads = keys.has("attention.head_count_kv")
                     ? keys.countPerLayer("attention.head_count_kv", count)
                     : heads;
  auto feedForwardLengths = keys.countPerLayer("feed_forward_length", count);

  LayerKinds kinds =
      readLayerKinds(keys, conventions, model.contextLength, model.embeddingLength / heads.front());
  std::vector<bool> windowed = readWindowedLayers(keys, count);

  std::vector<LayerSettings> layers;
  for (int64_t index = 0; index < count; ++index) {
    if (heads[index] % kvHeads[index] != 0)
      keys.refuse("attention.head_count_kv",
                  fmt::format("is {}, which does not divide the {} query heads", kvHeads[index],
                              heads[index]));
    LayerSettings &layer = layers.emplace_back(
        kinds.windowed.window && windowed[index] ? kinds.windowed : kinds.global);
    layer.heads = heads[index];
    layer.kvHeads = kvHeads[index];
    layer.feedForwardLength = feedForwardLengths[index];
  }
  return layers;
}

/// Every key under the architecture's prefix describes the network, so an unknown one is refused.
void refuseOtherKeys(KeyReader &keys) {
  for (const char *key :
       {"attention.layer_norm_epsilon", "attention.layer_norm_rms_epsilon", "pooling_type",
        "rope.scaling.finetuned", "rope.scaling.original_context_length"})
    keys.ignore(key);
  for (const char *key :
       {"expert_count", "expert_used_count", "expert_feed_forward_length", "attn_logit_softcapping",
        "logit_scale", "nextn_predict_layers", "attention.max_alibi_bias", "attention.clamp_kqv"})
    keys.requireNeutral(key, 0.0);
  keys.choice("tensor_data_layout",
              std::to_array<std::string_view>({"reference", "Meta AI original pth"}));
  keys.requireNeutral("attention.causal", true);
  keys.refuseUnread("");
}

} // namespace

Result<Hyperparameters> readGgufHyperparameters(const Metadata &metadata,
                                                const Conventions &conventions) {
  KeyReader keys(metadata, fmt::format("{}.", conventions.architecture), conventions.ggufDefaults);
  Hyperparameters model{};
  model.contextLength = keys.count("context_length", std::nullopt, KeyReader::maxPositions);
  model.embeddingLength = keys.count("embedding_length");
  model.norm = conventions.norm;
  model.normEpsilon = keys.positive(model.norm == NormKind::Rms ? "attention.layer_norm_rms_epsilon"
                                                                : "attention.layer_norm_epsilon");
  if (keys.has("vocab_size"))
    model.vocabularySize = keys.count("vocab_size");
  model.scoreScale = keys.positiveIfSet("attention.scale");
  model.logitSoftCap = keys.positiveIfSet("final_logit_softcapping");
  model.layers = readLayers(keys, conventions, model);
  if (conventions.readGgufKeys)
    conventions.readGgufKeys(keys, model);
  refuseOtherKeys(keys);
  INGOT_TRY(keys.status());
  return model;
}

} // namespace ingot
