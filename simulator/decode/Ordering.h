// What AMD's instructions mean for the order of global accesses between workgroups.
#pragma once

#include "simulator/decode/Program.h"
#include "simulator/decode/Statement.h"

namespace ingot::sim {

/// `plain` is what a vector access would be if it had no cache controls and were never atomic: a
/// read, a write, an update or a fetch.
Touch touchOf(const Statement &statement, Family family, Touch plain, unsigned bytes);

/// The `step`s that follow a line whose wait effects are known.
uint8_t stepsOf(const Statement &statement, Family family, const WaitEffects &effects);

/// The `step`s with which a wave leaves a barrier.
uint8_t stepsAfterBarrier(const Kernel &kernel);

} // namespace ingot::sim
