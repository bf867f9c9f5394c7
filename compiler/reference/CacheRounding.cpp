#include "compiler/reference/CacheRounding.h"

#include "support/weights/Codebooks.h"
#include "support/weights/NarrowFloats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace ingot::reference {
namespace {

constexpr size_t blockSize = 32;
using Block = std::span<float, blockSize>;

template <class Function>
void forEachBlock(std::span<float> values, Function round) {
  for (size_t start = 0; start < values.size(); start += blockSize)
    round(values.subspan(start).first<blockSize>());
}

/// Scales are stored as f16, but levels are chosen with the unrounded ones.
float stored(float scale) { return fromF16(toF16(scale)); }

float inverseOrZero(float scale) { return scale == 0 ? 0 : 1 / scale; }

/// The first value of the largest magnitude, with its sign.
float extremeOf(Block block) {
  return std::ranges::max(block, {}, [](float value) { return std::fabs(value); });
}

/// A tie goes to the higher level.
float nearestNonlinearLevel(float value) {
  const auto &levels = dev::NonlinearLevels::levels;
  const int8_t *above = std::upper_bound(std::begin(levels) + 1, std::end(levels) - 1, value);
  const int8_t *below = above - 1;
  return value - *below < *above - value ? *below : *above;
}

} // namespace

void roundToF16(std::span<float> values) {
  for (float &value : values)
    value = fromF16(toF16(value));
}

void roundToF16Precision(std::span<float> values) {
  // An f32 has this many bits more. Ties go to even.
  constexpr int dropped = 13;
  for (float &value : values) {
    auto bits = std::bit_cast<uint32_t>(value);
    bits += (1U << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
    value = std::isnan(value) ? value : std::bit_cast<float>(bits >> dropped << dropped);
  }
}

void roundToBF16(std::span<float> values) {
  for (float &value : values)
    value = fromBF16(toBF16(value));
}

float largestFp8(Fp8Flavour flavour) { return flavour == Fp8Flavour::Ocp ? 448 : 240; }

void roundToFp8(std::span<float> values, Fp8Flavour flavour) {
  constexpr int fractionBits = 3;
  float largest = largestFp8(flavour);
  int lowestExponent = flavour == Fp8Flavour::Ocp ? -6 : -7;
  for (float &value : values) {
    if (std::isnan(value))
      continue;
    value = std::clamp(value, -largest, largest);
    float step = std::ldexp(1.0F, std::max(std::ilogb(value), lowestExponent) - fractionBits);
    value = std::nearbyint(value / step) * step;
  }
}

void roundToQ8(std::span<float> values) {
  forEachBlock(values, [](Block block) {
    float step = std::fabs(extremeOf(block)) / 127;
    for (float &value : block)
      value = stored(step) * std::round(value * inverseOrZero(step));
  });
}

void roundToScaledLevels(std::span<float> values, int bits) {
  auto zero = float(1 << (bits - 1));
  forEachBlock(values, [&](Block block) {
    float step = extremeOf(block) / -zero;
    for (float &value : block) {
      float level = std::trunc(value * inverseOrZero(step) + (zero + 0.5F));
      value = stored(step) * (std::min(level, 2 * zero - 1) - zero);
    }
  });
}

void roundToOffsetLevels(std::span<float> values, int bits) {
  auto top = float((1 << bits) - 1);
  forEachBlock(values, [&](Block block) {
    auto [lowest, highest] = std::ranges::minmax(block);
    float step = (highest - lowest) / top;
    for (float &value : block) {
      float level = std::trunc((value - lowest) * inverseOrZero(step) + 0.5F);
      value = stored(step) * std::min(level, top) + stored(lowest);
    }
  });
}

void roundToNonlinearLevels(std::span<float> values) {
  forEachBlock(values, [](Block block) {
    float inverse = inverseOrZero(extremeOf(block) / -127);
    // The scale is then fitted to the chosen levels by least squares, with weights of value^2.
    float agreement = 0;
    float energy = 0;
    for (float &value : block) {
      float level = nearestNonlinearLevel(value * inverse);
      float weight = value * value;
      agreement += weight * level * value;
      energy += weight * level * level;
      value = level;
    }
    float step = energy == 0 ? 0 : agreement / energy;
    for (float &level : block)
      level *= stored(step);
  });
}

} // namespace ingot::reference
