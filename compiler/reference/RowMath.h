// The arithmetic of the ops that treat each token alone.
#pragma once

#include "compiler/reference/Rows.h"
#include "compiler/weights/Tensor.h"

namespace ingot::reference {

float dot(std::span<const float> left, std::span<const float> right);

Rows embed(const Tensor &table, std::span<const int32_t> tokens);
Rows linear(const Rows &input, const Tensor &matrix);
/// Normalizes each run of `gain.size()` elements.
Rows rmsNorm(Rows rows, std::span<const float> gain, double epsilon);
Rows hadamard(Rows rows, int64_t size);

struct Rotation {
  int64_t headSize;
  /// Whether pair p is elements 2p and 2p + 1, or p and p + the number of pairs.
  bool adjacent;
  /// Radians per position, for each pair.
  std::span<const double> frequencies;
};

/// A row's position is its index.
Rows rope(Rows rows, const Rotation &rotation);

} // namespace ingot::reference
