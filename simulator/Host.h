// What the interpreters need of the host.
#pragma once

#include "simulator/Failure.h"

#include <xmmintrin.h>

namespace ingot::sim {

inline Expected<void> checkHost() {
  if (!__builtin_cpu_supports("x86-64-v3"))
    return failure(FailureKind::InvalidValue,
                   "the simulator needs a processor with AVX2, FMA and F16C (x86-64-v3)");
  return {};
}

/// In MXCSR: exceptions masked, rounding to nearest, and denormals kept.
constexpr unsigned defaultFloatMode = 0x1f80;

/// Sets the default float mode, and at its end gives the calling thread its own back.
class FloatModeScope {
public:
  FloatModeScope() { _mm_setcsr(defaultFloatMode); }
  ~FloatModeScope() { _mm_setcsr(saved); }

private:
  unsigned saved = _mm_getcsr();
};

} // namespace ingot::sim
