// Conversions between f32 and the bits of narrower floats, written so that loops over them
// vectorize.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace ingot {

inline float fromF16(uint16_t bits) {
  uint32_t sign = uint32_t(bits & 0x8000) << 16;
  uint32_t magnitude = bits & 0x7fff;
  uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
  uint32_t special = (magnitude << 13) | 0x7f800000;
  auto subnormal = std::bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24F);
  uint32_t finite = magnitude < 0x0400 ? subnormal : normal;
  return std::bit_cast<float>(sign | (magnitude < 0x7c00 ? finite : special));
}

/// Rounds to nearest, ties to even.
inline uint16_t toF16(float value) {
  uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7fffffff;
  uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  // Floats next to 0.5 are 2^-24 apart, as f16 subnormals are, so this sum does the rounding.
  uint32_t subnormal =
      std::bit_cast<uint32_t>(std::fabs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  uint32_t finite = magnitude < std::bit_cast<uint32_t>(0x1p-14F) ? subnormal : normal;
  uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  return sign | (magnitude < std::bit_cast<uint32_t>(0x1p16F) ? finite : special);
}

inline float fromBF16(uint16_t bits) { return std::bit_cast<float>(uint32_t(bits) << 16); }

/// Rounds to nearest, ties to even.
inline uint16_t toBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  uint32_t quietNaN = (bits >> 16) | 0x40;
  return std::isnan(value) ? quietNaN : rounded;
}

/// OCP E5M2 is the top half of an f16.
inline float fromF8E5M2(uint8_t bits) { return fromF16(bits << 8); }

/// OCP E4M3 has no infinity, and one NaN of each sign.
inline float fromF8E4M3(uint8_t bits) {
  // Placed in an f16, the exponent is read with a bias of 15 in place of 7.
  float value = fromF16(((bits & 0x80) << 8) | ((bits & 0x7f) << 7)) * 0x1p8F;
  return (bits & 0x7f) == 0x7f ? std::numeric_limits<float>::quiet_NaN() : value;
}

} // namespace ingot
