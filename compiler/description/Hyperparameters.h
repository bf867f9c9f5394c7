// The numbers that, with an architecture and its weights, define a model.
#pragma once

#include "compiler/description/Rope.h"

#include <any>
#include <optional>

namespace ingot {

struct LayerSettings {
  int64_t heads;
  int64_t kvHeads;
  int64_t headSize;
  int64_t feedForwardLength;
  /// The keys that a query sees, its own included. Empty in a global layer.
  std::optional<int64_t> window;
  RopeSettings rope;
  /// The layer carries a state from token to token, in place of attention.
  bool isRecurrent = false;
  /// A token also sees the later ones of its step, as in a drafter of whole blocks.
  bool seesAhead = false;
};

enum class NormKind { Rms, Layer };

struct Hyperparameters {
  int64_t contextLength;
  int64_t embeddingLength;
  NormKind norm;
  double normEpsilon;
  /// Each of these is empty if the file does not state it.
  std::optional<int64_t> vocabularySize;
  std::optional<double> scoreScale;
  std::optional<double> scoreSoftCap;
  std::optional<double> logitScale;
  std::optional<double> logitSoftCap;
  std::vector<LayerSettings> layers;

  /// What an architecture's own key readers leave for its builder, in a type that its file defines.
  std::any ownSettings;

  template <class T>
  const T &own() const {
    return std::any_cast<const T &>(ownSettings);
  }
};

} // namespace ingot
