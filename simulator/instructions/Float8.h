// The four 8-bit float formats.
#pragma once

#include <array>
#include <cstdint>

namespace ingot::sim {

/// CDNA3 has the FNUZ formats; CDNA4 and RDNA4 have OCP's. AMD calls E4M3 fp8 and E5M2 bf8.
enum class Float8 : unsigned { E4M3, E5M2, E4M3Fnuz, E5M2Fnuz };

/// The value of each byte.
extern const std::array<std::array<float, 256>, 4> float8Values;

inline float decodeFloat8(Float8 format, uint32_t byte) {
  return float8Values[static_cast<unsigned>(format)][byte & 0xff];
}

/// Rounds to nearest even. It does not saturate: too large a value gives infinity, or else NaN.
uint32_t encodeFloat8(Float8 format, float value);

} // namespace ingot::sim
