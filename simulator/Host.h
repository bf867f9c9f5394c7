// What the interpreters need of the host.
#pragma once

#include "simulator/Failure.h"

namespace ingot::sim {

inline Expected<void> checkHost() {
  if (!__builtin_cpu_supports("x86-64-v3"))
    return failure(FailureKind::InvalidValue,
                   "the simulator needs a processor with AVX2, FMA and F16C (x86-64-v3)");
  return {};
}

} // namespace ingot::sim
