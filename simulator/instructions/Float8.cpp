// Converts between f32 and the 8-bit float formats.
#include "simulator/instructions/Float8.h"

#include "simulator/instructions/Numbers.h"

#include <algorithm>

namespace ingot::sim {
namespace {

struct Float8Layout {
  int mantissaBits;
  int bias;
  uint32_t largest; ///< The byte of the largest finite value.
  bool hasInfinity = false;
  bool isFnuz = false; ///< 0x80 is the one NaN, and there is no -0.
};

constexpr Float8Layout layouts[] = {
    {.mantissaBits = 3, .bias = 7, .largest = 0x7e},
    {.mantissaBits = 2, .bias = 15, .largest = 0x7b, .hasInfinity = true},
    {.mantissaBits = 3, .bias = 8, .largest = 0x7f, .isFnuz = true},
    {.mantissaBits = 2, .bias = 16, .largest = 0x7f, .isFnuz = true},
};

constexpr float powerOfTwo(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

constexpr float valueOf(const Float8Layout &layout, uint32_t byte) {
  uint32_t magnitude = byte & 0x7f;
  bool isInfinite = layout.hasInfinity && magnitude == layout.largest + 1;
  if ((magnitude > layout.largest && !isInfinite) || (layout.isFnuz && byte == 0x80))
    return std::numeric_limits<float>::quiet_NaN();
  int exponent = std::max<int>(magnitude >> layout.mantissaBits, 1);
  uint32_t significand = magnitude - ((exponent - 1) << layout.mantissaBits);
  float value = isInfinite ? std::numeric_limits<float>::infinity()
                           : significand * powerOfTwo(exponent - layout.bias - layout.mantissaBits);
  return byte & 0x80 ? -value : value;
}

} // namespace

constexpr std::array<std::array<float, 256>, 4> float8Values = [] {
  std::array<std::array<float, 256>, 4> values{};
  for (unsigned format = 0; format < values.size(); ++format)
    for (uint32_t byte = 0; byte < 256; ++byte)
      values[format][byte] = valueOf(layouts[format], byte);
  return values;
}();

uint32_t encodeFloat8(Float8 format, float value) {
  const Float8Layout &layout = layouts[static_cast<unsigned>(format)];
  uint32_t sign = std::signbit(value) ? 0x80 : 0;
  uint32_t notANumber = layout.isFnuz ? 0x80 : sign | 0x7f;
  if (std::isnan(value))
    return notANumber;

  float size = std::min(std::fabs(value), 0x1p20F);
  int exponent = std::max(static_cast<int>(toBits(size) >> 23) - 127, 1 - layout.bias);
  auto steps = static_cast<uint32_t>(std::rint(size * powerOfTwo(layout.mantissaBits - exponent)));
  uint32_t magnitude = ((exponent + layout.bias - 1) << layout.mantissaBits) + steps;
  if (magnitude > layout.largest)
    return layout.hasInfinity ? sign | (layout.largest + 1) : notANumber;
  return magnitude == 0 && layout.isFnuz ? 0 : sign | magnitude;
}

} // namespace ingot::sim
