// PTX's types, and how their bits stand for numbers.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot::sim::ptx {

enum class Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float };

struct Type {
  std::string_view name;
  Kind kind;
  unsigned bits; ///< Of one element.
  unsigned count = 1;
  int fractionBits = 0;

  unsigned bytes() const { return bits * count / 8; }
  bool isFloat() const { return kind == Kind::Float; }
  bool isInteger() const { return !isFloat() && kind != Kind::Predicate && count == 1; }

  /// The low element of `value`, extended to 64 bits by its sign or by zeros.
  uint64_t extend(uint64_t value) const {
    value <<= 64 - bits;
    return kind == Kind::Signed ? static_cast<int64_t>(value) >> (64 - bits) : value >> (64 - bits);
  }
};

/// Null unless `name`, which has no dot, is a type.
const Type *findType(std::string_view name);

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };

/// The modifiers that say how a real number becomes a float.
struct FloatMode {
  Rounding rounding = Rounding::Nearest;
  bool flushes = false;     ///< .ftz
  bool saturates = false;   ///< .sat
  bool staysFinite = false; ///< .satfinite
};

double roundToInteger(double value, Rounding rounding);

/// The value of the low element of `bits`.
double decodeFloat(uint64_t bits, const Type &type, bool flushes = false);
uint64_t encodeFloat(double value, const Type &type, FloatMode mode = {});

/// `value` stands for `value + error`, where `error` is less than its last place. The result rounds
/// to any narrower type, in any mode, as that exact sum would.
double roundToOdd(double value, double error);

} // namespace ingot::sim::ptx
