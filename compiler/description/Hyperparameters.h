// The numbers that, with an architecture and its weights, define a model.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ingot {

struct RopeSettings {
  double base;
  /// Every frequency is divided by this.
  double linearFactor = 1;
};

struct LayerSettings {
  int64_t heads;
  int64_t kvHeads;
  int64_t feedForwardLength;
  /// The keys that a query sees, its own included. Empty in a global layer.
  std::optional<int64_t> window;
  RopeSettings rope;
};

struct Hyperparameters {
  int64_t contextLength;
  int64_t embeddingLength;
  int64_t headSize;
  /// The elements of each head that rope turns.
  int64_t ropeDimensions;
  double normEpsilon;
  /// Each of these is empty if the file does not state it.
  std::optional<int64_t> vocabularySize;
  std::optional<double> scoreScale;
  std::optional<double> logitSoftCap;
  std::vector<LayerSettings> layers;
};

} // namespace ingot
