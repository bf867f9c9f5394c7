// The errors that right kernels make, for a run of the interpreter that measures their effect.
#pragma once

#include "compiler/reference/Rows.h"

#include <functional>
#include <random>
#include <span>

namespace ingot::reference {

using Rounding = std::function<void(std::span<float>)>;

/// Sample 0 makes the errors that rounding does. Another gives each a random sign, since a kernel
/// whose values differ in the last bits makes other errors of the same sizes.
class KernelNoise {
public:
  explicit KernelNoise(uint32_t sample) : sample(sample), random(sample) {}

  void round(std::span<float> values, const Rounding &rounding);

  /// Rounds to a cache format. A value close to the middle between two levels may take the other
  /// one in a kernel. That is rare and costs much, so a few samples would miss it. Here all that
  /// lie within `reach` of a step move towards the other level, by `share` of the way.
  void roundCache(std::span<float> values, const Rounding &rounding, float reach, float share);

private:
  float sign();

  uint32_t sample;
  std::minstd_rand random;
};

/// Scales each head so that it reaches `largest`, rounds it, and scales it back.
void roundHeads(std::span<float> values, int64_t headSize, float largest, const Rounding &toByte);

/// Makes a token take the best expert that it did not choose in `exact`, for the last that it did,
/// wherever the two are so close that a kernel might.
void swapNearTies(Rows &logits, const Rows &exact, int64_t choices);

} // namespace ingot::reference
