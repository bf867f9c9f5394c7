// The table of PTX's types, and rounding to each of its floats.
#include "simulator/ptx/Types.h"

#include "simulator/instructions/Float8.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ingot::sim::ptx {
namespace {

constexpr Type allTypes[] = {
    {.name = "b32", .kind = Kind::Bits, .bits = 32},
    {.name = "s32", .kind = Kind::Signed, .bits = 32},
    {.name = "u32", .kind = Kind::Unsigned, .bits = 32},
    {.name = "f32", .kind = Kind::Float, .bits = 32, .fractionBits = 23},
    {.name = "b64", .kind = Kind::Bits, .bits = 64},
    {.name = "s64", .kind = Kind::Signed, .bits = 64},
    {.name = "u64", .kind = Kind::Unsigned, .bits = 64},
    {.name = "f64", .kind = Kind::Float, .bits = 64, .fractionBits = 52},
    {.name = "b16", .kind = Kind::Bits, .bits = 16},
    {.name = "s16", .kind = Kind::Signed, .bits = 16},
    {.name = "u16", .kind = Kind::Unsigned, .bits = 16},
    {.name = "f16", .kind = Kind::Float, .bits = 16, .fractionBits = 10},
    {.name = "bf16", .kind = Kind::Float, .bits = 16, .fractionBits = 7},
    {.name = "b8", .kind = Kind::Bits, .bits = 8},
    {.name = "s8", .kind = Kind::Signed, .bits = 8},
    {.name = "u8", .kind = Kind::Unsigned, .bits = 8},
    {.name = "pred", .kind = Kind::Predicate, .bits = 1},
    {.name = "s16x2", .kind = Kind::Signed, .bits = 16, .count = 2},
    {.name = "u16x2", .kind = Kind::Unsigned, .bits = 16, .count = 2},
    {.name = "f16x2", .kind = Kind::Float, .bits = 16, .count = 2, .fractionBits = 10},
    {.name = "bf16x2", .kind = Kind::Float, .bits = 16, .count = 2, .fractionBits = 7},
    {.name = "e4m3x2", .kind = Kind::Float, .bits = 8, .count = 2, .fractionBits = 3},
    {.name = "e5m2x2", .kind = Kind::Float, .bits = 8, .count = 2, .fractionBits = 2},
};

int biasOf(const Type &type) { return (1 << (type.bits - type.fractionBits - 2)) - 1; }

double twoTo(int exponent) { return std::bit_cast<double>((int64_t{exponent} + 1023) << 52); }

double flushed(double value, const Type &type) {
  return std::fabs(value) < twoTo(1 - biasOf(type)) ? std::copysign(0.0, value) : value;
}

double valueOfBits(uint64_t bits, const Type &type) {
  switch (type.fractionBits) {
  case 52:
    return std::bit_cast<double>(bits);
  case 23:
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  case 10:
    return static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits)));
  case 7:
    return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  default:
    return decodeFloat8(type.fractionBits == 3 ? Float8::E4M3 : Float8::E5M2, bits);
  }
}

} // namespace

const Type *findType(std::string_view name) {
  for (const Type &type : allTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

double roundToInteger(double value, Rounding rounding) {
  if (rounding == Rounding::Nearest)
    return std::rint(value);
  if (rounding == Rounding::Zero)
    return std::trunc(value);
  return rounding == Rounding::Down ? std::floor(value) : std::ceil(value);
}

double decodeFloat(uint64_t bits, const Type &type, bool flushes) {
  double value = valueOfBits(bits, type);
  return flushes ? flushed(value, type) : value;
}

uint64_t encodeFloat(double value, const Type &type, FloatMode mode) {
  if (mode.saturates)
    value = value > 0 ? std::min(value, 1.0) : 0;
  if (type.bits == 64)
    return std::bit_cast<uint64_t>(mode.flushes ? flushed(value, type) : value);

  uint64_t signBit = uint64_t{1} << (type.bits - 1);
  uint64_t smallestNormal = uint64_t{1} << type.fractionBits;
  if (std::isnan(value))
    return signBit - 1;
  uint64_t sign = std::signbit(value) ? signBit : 0;
  // E4M3 has no infinity, and spends only its last code on NaN.
  uint64_t overflow = type.fractionBits == 3 ? signBit - 1 : signBit - smallestNormal;
  if (std::isinf(value))
    return sign | (overflow - mode.staysFinite);

  int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
  exponent = std::max(exponent, 1 - biasOf(type));
  double steps = roundToInteger(value * twoTo(type.fractionBits - exponent), mode.rounding);
  uint64_t magnitude =
      (exponent + biasOf(type) - 1) * smallestNormal + static_cast<int64_t>(std::fabs(steps));
  if (magnitude >= overflow) {
    bool roundsInward =
        mode.rounding == Rounding::Zero || mode.rounding == (sign ? Rounding::Up : Rounding::Down);
    return sign | (overflow - (mode.staysFinite || roundsInward));
  }
  return mode.flushes && magnitude < smallestNormal ? sign : sign | magnitude;
}

double roundToOdd(double value, double error) {
  auto bits = std::bit_cast<uint64_t>(value);
  if (error == 0 || !std::isfinite(value) || bits % 2 == 1)
    return value;
  return std::bit_cast<double>((error > 0) == (value > 0) ? bits + 1 : bits - 1);
}

} // namespace ingot::sim::ptx
