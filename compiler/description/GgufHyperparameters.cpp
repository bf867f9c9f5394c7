#include "compiler/description/GgufHyperparameters.h"

#include "compiler/description/KeyReader.h"

#include <array>

namespace ingot {
namespace {

RopeSettings readRope(KeyReader &keys) {
  constexpr std::array<std::string_view, 2> scalings = {"linear", "none"};
  bool isScaled = keys.choice("rope.scaling.type", scalings) == "linear";
  // Early files have the second name.
  double factor = keys.positiveIfSet("rope.scaling.factor")
                      .value_or(keys.positiveIfSet("rope.scale_linear").value_or(1));
  return {.base = keys.positive("rope.freq_base", 10000), .linearFactor = isScaled ? factor : 1};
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

std::vector<LayerSettings> readLayers(KeyReader &keys) {
  int64_t count = keys.count("block_count", std::nullopt, KeyReader::maxLayers);
  auto heads = keys.countPerLayer("attention.head_count", count);
  auto kvHeads = keys.has("attention.head_count_kv")
                     ? keys.countPerLayer("attention.head_count_kv", count)
                     : heads;
  auto feedForwardLengths = keys.countPerLayer("feed_forward_length", count);

  std::optional<int64_t> window;
  if (keys.get<int64_t>("attention.sliding_window", 0) != 0)
    window = keys.count("attention.sliding_window", std::nullopt, KeyReader::maxPositions);
  std::vector<bool> windowed = readWindowedLayers(keys, count);
  RopeSettings rope = readRope(keys);
  RopeSettings windowedRope = rope;
  if (keys.has("rope.freq_base_swa"))
    windowedRope = {.base = keys.positive("rope.freq_base_swa")};

  std::vector<LayerSettings> layers;
  for (int64_t index = 0; index < count; ++index) {
    if (heads[index] % kvHeads[index] != 0)
      keys.refuse("attention.head_count_kv",
                  fmt::format("is {}, which does not divide the {} query heads", kvHeads[index],
                              heads[index]));
    bool isWindowed = window && windowed[index];
    layers.push_back({.heads = heads[index],
                      .kvHeads = kvHeads[index],
                      .feedForwardLength = feedForwardLengths[index],
                      .window = isWindowed ? window : std::nullopt,
                      .rope = isWindowed ? windowedRope : rope});
  }
  return layers;
}

void readHeadSize(KeyReader &keys, Hyperparameters &model) {
  model.headSize =
      keys.count("attention.key_length", model.embeddingLength / model.layers.front().heads);
  if (int64_t size = keys.count("attention.value_length", model.headSize); size != model.headSize)
    keys.refuse(
        "attention.value_length",
        fmt::format("is {}, but only the key length, {}, is supported", size, model.headSize));
  model.ropeDimensions = keys.count("rope.dimension_count", model.headSize, model.headSize);
  if (model.ropeDimensions % 2 != 0)
    keys.refuse("rope.dimension_count",
                fmt::format("is {}, expected an even number", model.ropeDimensions));
  keys.requireNeutral("attention.key_length_swa", model.headSize);
  keys.requireNeutral("attention.value_length_swa", model.headSize);
  keys.requireNeutral("rope.dimension_count_swa", model.ropeDimensions);
}

/// Every key under the architecture's prefix describes the network, so an unknown one is refused.
void refuseOtherKeys(KeyReader &keys) {
  for (const char *key : {"tensor_data_layout", "pooling_type", "rope.scaling.finetuned",
                          "rope.scaling.original_context_length"})
    keys.ignore(key);
  for (const char *key : {"expert_count", "expert_used_count", "attn_logit_softcapping",
                          "attention.max_alibi_bias", "attention.clamp_kqv"})
    keys.requireNeutral(key, 0.0);
  keys.requireNeutral("rope.scaling.attn_factor", 1.0);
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
  model.normEpsilon = keys.positive("attention.layer_norm_rms_epsilon");
  if (keys.has("vocab_size"))
    model.vocabularySize = keys.count("vocab_size");
  model.scoreScale = keys.positiveIfSet("attention.scale");
  model.logitSoftCap = keys.positiveIfSet("final_logit_softcapping");
  model.layers = readLayers(keys);
  readHeadSize(keys, model);
  refuseOtherKeys(keys);
  INGOT_TRY(keys.status());
  return model;
}

} // namespace ingot
