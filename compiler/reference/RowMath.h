// The arithmetic of the ops that treat each token alone.
#pragma once

#include "compiler/reference/Rows.h"
#include "support/weights/Tensor.h"

namespace ingot::reference {

float dot(std::span<const float> left, std::span<const float> right);

Rows embed(const Tensor &table, std::span<const int32_t> tokens);
/// `roundWeights`, if given, rounds each row of the matrix.
Rows linear(const Rows &input, const Tensor &matrix,
            void (*roundWeights)(std::span<float>) = nullptr);

struct Norm {
  /// Each run of this many elements is normalized by itself.
  int64_t size;
  double epsilon;
  bool subtractsMean = false;
  /// These repeat along a row.
  std::vector<float> gain = {1};
  std::vector<float> bias = {0};
};

Rows normalize(Rows rows, const Norm &norm);
Rows hadamard(Rows rows, int64_t size);

struct Rotation {
  int64_t headSize;
  /// Whether pair p is elements 2p and 2p + 1, or p and p + the number of pairs.
  bool adjacent;
  /// Radians per position, for each pair.
  std::span<const double> frequencies;
  double amplitude;
};

/// A row's position is its index.
Rows rope(Rows rows, const Rotation &rotation);

} // namespace ingot::reference
