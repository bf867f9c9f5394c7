// The value types that instructions compute with, and their bit patterns.
#pragma once

#include "simulator/machine/Instruction.h"

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

namespace ingot::sim {

/// Arithmetic on a Half is done in f32. For one addition, multiplication, division or square root,
/// rounding that result again gives the correctly rounded f16.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  Half(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}
  operator float() const { return std::bit_cast<_Float16>(bits); }
};

struct BFloat {
  uint16_t bits = 0;

  BFloat() = default;
  BFloat(float value) {
    auto word = std::bit_cast<uint32_t>(value);
    uint32_t rounded = word + 0x7fff + ((word >> 16) & 1);
    bits = (std::isnan(value) ? word | 0x400000 : rounded) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// Two 16-bit values in one register.
template <class T>
struct Pair {
  T low;
  T high;
};

/// A result with a carry or another flag.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

template <class T>
concept IsPair = requires(T pair) { pair.low; };
template <class T>
concept IsFlagged = requires(T result) { result.flag; };
template <class T>
concept IsShortFloat = requires(T number) { number.bits; };

/// The unsigned type that holds a T in registers.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T fromBits(Bits<T> bits) {
  if constexpr (IsPair<T>) {
    using Element = decltype(T::low);
    return {fromBits<Element>(bits), fromBits<Element>(bits >> 16)};
  } else if constexpr (IsShortFloat<T>) {
    T number;
    number.bits = bits;
    return number;
  } else if constexpr (std::floating_point<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Bits<T> toBits(T value) {
  if constexpr (IsPair<T>)
    return toBits(value.low) | toBits(value.high) << 16;
  else if constexpr (IsShortFloat<T>)
    return value.bits;
  else if constexpr (std::floating_point<T>)
    return std::bit_cast<Bits<T>>(value);
  else
    return static_cast<std::make_unsigned_t<T>>(value);
}

template <class T>
constexpr Type typeOf() {
  if constexpr (IsFlagged<T>)
    return typeOf<decltype(T::value)>();
  else if constexpr (std::same_as<T, Pair<Half>>)
    return Type::Float16Pair;
  else if constexpr (std::same_as<T, Pair<BFloat>>)
    return Type::BFloat16Pair;
  else if constexpr (IsPair<T>)
    return Type::IntPair;
  else if constexpr (IsShortFloat<T>)
    return std::same_as<T, Half> ? Type::Float16 : Type::BFloat16;
  else if constexpr (std::floating_point<T>)
    return sizeof(T) == 4 ? Type::Float32 : Type::Float64;
  else if constexpr (std::same_as<T, bool>)
    return Type::Flag;
  else if constexpr (sizeof(T) == 8)
    return std::is_signed_v<T> ? Type::Signed64 : Type::Unsigned64;
  else
    return sizeof(T) == 4 ? Type::Int32 : Type::Int16;
}

/// The type that arithmetic on T is done in.
template <class T>
using Promoted = decltype(+T{});

template <class T>
constexpr unsigned widthOf = 8 * sizeof(T);

/// Clamps an integer to the range of a narrower type.
template <class T, std::signed_integral Wide>
T saturate(Wide value) {
  constexpr Wide highest = std::numeric_limits<T>::max();
  constexpr Wide lowest = std::is_signed_v<T> ? -highest - 1 : 0;
  return value < lowest ? lowest : value > highest ? highest : value;
}

/// Rounds toward zero and saturates. NaN gives 0.
template <class T, std::floating_point Real>
T toInteger(Real value) {
  constexpr T lowest = std::numeric_limits<T>::min();
  constexpr T highest = std::numeric_limits<T>::max();
  bool isLow = value <= static_cast<Real>(lowest);
  bool isHigh = value >= static_cast<Real>(highest);
  auto inRange = static_cast<T>(isLow || isHigh || std::isnan(value) ? 0 : value);
  return isLow ? lowest : isHigh ? highest : inRange;
}

/// For floats, a NaN loses to a number and -0 is below +0.
template <class T>
T minimum(T a, T b) {
  if constexpr (std::integral<T>)
    return a < b ? a : b;
  else
    return a < b || std::isnan(+b) || (a == b && std::signbit(+a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  if constexpr (std::integral<T>)
    return a > b ? a : b;
  else
    return a > b || std::isnan(+b) || (a == b && !std::signbit(+a)) ? a : b;
}

/// IEEE 754-2019's forms, in which a NaN wins.
template <class T>
T strictMinimum(T a, T b) {
  return std::isnan(+a) ? a : std::isnan(+b) ? b : minimum(a, b);
}

template <class T>
T strictMaximum(T a, T b) {
  return std::isnan(+a) ? a : std::isnan(+b) ? b : maximum(a, b);
}

template <class T>
T fusedMultiplyAdd(T a, T b, T c) {
  if constexpr (std::floating_point<T>) {
    return std::fma(a, b, c);
  } else {
    // The product is exact in f32. Rounding the sum to odd keeps the second rounding correct.
    float product = a * b;
    float sum = product + c;
    float addend = sum - product;
    float error = (product - (sum - addend)) + (c - addend);
    uint32_t bits = toBits(sum);
    bool isInexact = error < 0 || error > 0;
    uint32_t truncated = bits - (std::signbit(error) != std::signbit(sum));
    return fromBits<float>(isInexact ? truncated | 1 : bits);
  }
}

inline float flushDenormal(float value) {
  uint32_t bits = toBits(value);
  return fromBits<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}

inline Half flushDenormal(Half value) {
  return fromBits<Half>((value.bits & 0x7c00) == 0 ? value.bits & 0x8000 : value.bits);
}

inline Half roundTowardZero(float value) {
  Half nearest = value;
  return fromBits<Half>(nearest.bits - (std::fabs(+nearest) > std::fabs(value)));
}

/// The lowest `count` bits, extended by their sign if T has one.
template <std::integral T>
T lowField(T value, unsigned count) {
  if (count >= widthOf<T>)
    return value;
  unsigned unused = (widthOf<T> - count) % widthOf<T>;
  return count == 0 ? 0 : static_cast<T>(toBits(value) << unused) >> unused;
}

/// The distance from the top to the first set bit, or -1.
template <std::unsigned_integral T>
uint32_t leadingZeros(T value) {
  return value == 0 ? ~0U : std::countl_zero(value);
}

template <std::unsigned_integral T>
uint32_t trailingZeros(T value) {
  return value == 0 ? ~0U : std::countr_zero(value);
}

} // namespace ingot::sim
