// The scalar functions that generated code calls.
#pragma once

#include "codegen/device/Family.h"

namespace dev {

constexpr float log2OfE = 1.442695041f;

INGOT_INLINE float abs(float x) { return __builtin_fabsf(x); }
INGOT_INLINE float max(float a, float b) { return __builtin_fmaxf(a, b); }
INGOT_INLINE float min(float a, float b) { return __builtin_fminf(a, b); }
INGOT_INLINE int max(int a, int b) { return greater(a, b); }
INGOT_INLINE int min(int a, int b) { return lesser(a, b); }
INGOT_INLINE float exp(float x) { return exp2(x * log2OfE); }
INGOT_INLINE float log(float x) { return log2(x) * (1 / log2OfE); }
INGOT_INLINE float divide(float a, float b) { return a * reciprocal(b); }

INGOT_INLINE float tanh(float x) {
  // The quotient cancels near zero, where two terms of the series are exact to 1e-6.
  float quotient = 1 - 2 * reciprocal(exp2(2 * log2OfE * x) + 1);
  return abs(x) < 0.05f ? x * (1 - x * x * (1.0f / 3)) : quotient;
}

/// |x| as an integer, which orders the same. Unlike `max`, a maximum of these keeps a NaN.
INGOT_INLINE int magnitudeBits(float x) { return bitCast<int>(x) & 0x7fffffff; }

} // namespace dev
