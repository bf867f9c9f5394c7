// The elements of a plain graph's tensors: how they are stored, and the functions on them.
#pragma once

#include "codegen/device/Floats.h"

namespace dev {

using i16 = short;
/// `unsigned short` is taken by bf16.
using u16 = char16_t;

template <class T>
constexpr bool isFloat = isSame<T, float> || isSame<T, f16> || isSame<T, bf16>;

/// What a register holds for an element that is stored as T.
template <class T>
using Wide = Choose<isFloat<T>, float,
                    Choose<isSame<T, bool> || sizeof(T) == 8, T, Choose<isSame<T, u32>, i64, int>>>;

/// Where a wide access must be aligned, the compiler joins narrow ones only if it knows that.
template <class T>
INGOT_INLINE T *startOf(T *buffer) {
#if defined(__NVPTX__)
  return static_cast<T *>(__builtin_assume_aligned(buffer, mostAlignment));
#else
  return buffer;
#endif
}

template <class T>
INGOT_INLINE Wide<T> read(const T *buffer, int index) {
  if constexpr (isFloat<T>)
    return widen(startOf(buffer)[u32(index)]);
  else if constexpr (isSame<T, bool>)
    return reinterpret_cast<const u8 *>(buffer)[u32(index)] != 0;
  else
    return buffer[u32(index)];
}

template <class T>
INGOT_INLINE void write(T *buffer, int index, Wide<T> value) {
  startOf(buffer)[u32(index)] = narrow<T>(value);
}

/// Any number of workgroups may report at once. The highest number stays.
INGOT_INLINE void reportFault(int *faults, int fault) {
  __atomic_fetch_max(faults, fault, __ATOMIC_RELAXED);
}

INGOT_INLINE int checkIndex(int *faults, int fault, i64 index, int size) {
  if (index >= 0 && index < size)
    return int(index);
  reportFault(faults, fault);
  return 0;
}

/// Ends the kernel unless `holds`, on which all of its threads agree.
INGOT_INLINE void endUnless(bool holds) {
  if (uniform(holds) == 0)
    endWave();
}

template <class Then, class Otherwise>
INGOT_INLINE auto choose(Then then, Otherwise otherwise, bool condition) {
  return condition ? then() : otherwise();
}

/// The functions of `graph.map`. T is the type in which the result is stored. Integers wrap in it;
/// floats are rounded to it only by `cast`.
namespace scalar {

/// Signed overflow is undefined, so sums and products are unsigned.
template <class A>
using Wrapping = Choose<isSame<A, float>, float, Choose<sizeof(A) == 8, u64, u32>>;

template <class T, class A>
INGOT_INLINE Wide<T> wrap(A value) {
  if constexpr (isFloat<T>)
    return value;
  else
    return T(value);
}

template <class T, class A>
INGOT_INLINE Wide<T> cast(A value) {
  if constexpr (isFloat<T>) {
    return roundTo<T>(float(value));
  } else if constexpr (isSame<A, float> && !isSame<T, bool>) {
    // A conversion out of range is undefined, and its result may become an index.
    using Whole = Choose<isSame<T, u64>, u64, Wide<T>>;
    constexpr float bound = isSame<Whole, int> ? 0x1p31f : isSame<Whole, i64> ? 0x1p63f : 0x1p64f;
    bool fits = value < bound && value >= (isSame<Whole, u64> ? 0 : -bound);
    return T(Whole(fits ? value : 0));
  } else {
    return T(value);
  }
}

template <class T, class A>
INGOT_INLINE A add(A a, A b) {
  return wrap<T>(Wrapping<A>(a) + Wrapping<A>(b));
}

template <class T, class A>
INGOT_INLINE A sub(A a, A b) {
  return wrap<T>(Wrapping<A>(a) - Wrapping<A>(b));
}

template <class T, class A>
INGOT_INLINE A mul(A a, A b) {
  return wrap<T>(Wrapping<A>(a) * Wrapping<A>(b));
}

template <class T, class A>
INGOT_INLINE A neg(A a) {
  return wrap<T>(-Wrapping<A>(a));
}

template <class T, class A>
INGOT_INLINE A abs(A a) {
  if constexpr (isFloat<T>)
    return dev::abs(a);
  else
    return a < 0 ? neg<T>(a) : a;
}

/// Correctly rounded, unlike `divide`, since a cast or a floor may follow. An integer divided by 0
/// gives 0, where C++ would leave it undefined.
template <class T, class A>
INGOT_INLINE A div(A a, A b) {
  if constexpr (isFloat<T>)
    return a / b;
  else
    return b == 0 ? 0 : b < 0 && b == A(-1) ? neg<T>(a) : a / b;
}

/// Of an index by a positive size.
template <class T>
INGOT_INLINE int quotient(int a, int b) {
  return int(u32(a) / u32(b));
}

template <class T, class A>
INGOT_INLINE A rem(A a, A b) {
  if constexpr (isFloat<T>)
    return __builtin_fmodf(a, b);
  else
    return sub<T>(a, mul<T>(div<T>(a, b), b));
}

template <class T, class A>
INGOT_INLINE A mod(A a, A b) {
  A remainder = rem<T>(a, b);
  if constexpr (isFloat<T>)
    remainder = remainder == 0 ? __builtin_copysignf(0, b) : remainder;
  return remainder != 0 && (remainder < 0) != (b < 0) ? add<T>(remainder, b) : remainder;
}

/// The instruction takes a denormal for zero.
INGOT_INLINE float log2OfAny(float x) {
  bool isTiny = x < 0x1p-126f;
  return log2(isTiny ? x * 0x1p32f : x) - (isTiny ? 32 : 0);
}

template <class T, class A, class Count>
INGOT_INLINE A raise(A base, Count exponent) {
  A result = 1;
  for (; exponent != 0; exponent /= 2, base = mul<T>(base, base))
    result = exponent % 2 == 0 ? result : mul<T>(result, base);
  return result;
}

template <class T, class A>
INGOT_INLINE A pow(A base, A exponent) {
  if constexpr (isFloat<T>) {
    // Small whole powers are exact where the result can be.
    bool whole = exponent == __builtin_truncf(exponent);
    if (whole && dev::abs(exponent) <= 64)
      return raise<T>(exponent < 0 ? 1 / base : base, u32(dev::abs(exponent)));
    float magnitude = dev::abs(base) == 1 ? 1 : exp2(exponent * log2OfAny(dev::abs(base)));
    bool odd = whole && exponent / 2 != __builtin_truncf(exponent / 2);
    return base < 0 && !whole ? __builtin_nanf("") : base < 0 && odd ? -magnitude : magnitude;
  } else {
    A power = raise<T>(base, Wrapping<A>(abs<T>(exponent)));
    return exponent >= 0 || abs<T>(base) == 1 ? power : 0;
  }
}

template <class T, class A>
INGOT_INLINE A max(A a, A b) {
  return a > b || __builtin_isnan(float(a)) ? a : b;
}

template <class T, class A>
INGOT_INLINE A min(A a, A b) {
  return a < b || __builtin_isnan(float(a)) ? a : b;
}

template <class T, class A>
INGOT_INLINE A bitNot(A a) {
  return wrap<T>(a ^ A(-1));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `expression` is a whole return statement's operand.
#define INGOT_BINARY(name, expression)                                                             \
  template <class T, class A>                                                                      \
  INGOT_INLINE Wide<T> name(A a, A b) {                                                            \
    return expression;                                                                             \
  }
#define INGOT_OF_FLOAT(name, expression)                                                           \
  template <class T>                                                                               \
  INGOT_INLINE float name(float x) {                                                               \
    return expression;                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// Multiplies the mantissa by the 64 bits of 1 / (2 pi) that come after those of whole turns.
INGOT_INLINE float hugeToTurns(float radians) {
  // 2^184 / (2 pi)
  constexpr u64 top = 0x0028be60db939105, middle = 0x4a7f09d5f47d4d37, bottom = 0x7036d8a5664f10e4;
  auto bits = bitCast<u32>(radians);
  u32 skipped = (bits >> 23 & 255) - 142, shift = skipped % 64;
  u64 window = (skipped < 64 ? top : middle) << shift |
               (skipped < 64 ? middle : bottom) >> 1 >> (63 - shift);
  float turns = float(int(window * ((bits & 0x7fffff) | 0x800000) >> 32)) * 0x1p-32f;
  return radians < 0 ? -turns : turns;
}

/// An angle as -1/2 to 1/2 turns. The second part of 1 / (2 pi) keeps large angles exact.
INGOT_INLINE float toTurns(float radians) {
  if (dev::abs(radians) >= 0x1p20f && dev::abs(radians) <= __FLT_MAX__)
    return hugeToTurns(radians);
  constexpr float high = 0.15915494f, low = 6.4206382e-9f;
  float turns = __builtin_fmaf(radians, high, -__builtin_rintf(radians * high));
  return __builtin_fmaf(radians, low, turns);
}

/// The instruction's error is absolute, and so would be a large share of a small angle's sine.
INGOT_INLINE float sine(float x) {
  float series = x * (1 + x * x * (-1.0f / 6 + x * x * (1.0f / 120)));
  return dev::abs(x) < 0.25f ? series : sinOfTurns(toTurns(x));
}

INGOT_BINARY(bitAnd, (a & b))
INGOT_BINARY(bitOr, a | b)
INGOT_BINARY(bitXor, a ^ b)
INGOT_BINARY(equal, a == b)
INGOT_BINARY(less, a < b)
INGOT_BINARY(lessEqual, a <= b)
INGOT_OF_FLOAT(floor, __builtin_floorf(x))
INGOT_OF_FLOAT(ceil, __builtin_ceilf(x))
INGOT_OF_FLOAT(round, __builtin_rintf(x))
INGOT_OF_FLOAT(sqrt, __builtin_sqrtf(x))
INGOT_OF_FLOAT(exp, dev::exp(x))
INGOT_OF_FLOAT(log, log2OfAny(x) * (1 / log2OfE))
INGOT_OF_FLOAT(sin, sine(x))
INGOT_OF_FLOAT(cos, cosOfTurns(toTurns(x)))
INGOT_OF_FLOAT(tanh, dev::tanh(x))
INGOT_OF_FLOAT(erf, dev::erf(x))
INGOT_OF_FLOAT(sigmoid, reciprocal(1 + dev::exp(-x)))
INGOT_OF_FLOAT(gelu, 0.5f * x * (1 + dev::erf(x * 0.70710678f)))
INGOT_OF_FLOAT(geluTanh, 0.5f * x * (1 + dev::tanh(0.79788456f * x * (1 + 0.044715f * x * x))))
#undef INGOT_BINARY
#undef INGOT_OF_FLOAT

template <class T, class A>
INGOT_INLINE A select(bool condition, A then, A otherwise) {
  return condition ? then : otherwise;
}

} // namespace scalar
} // namespace dev
