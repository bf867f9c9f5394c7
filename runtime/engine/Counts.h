// Matches what the simulator counted with the launches of a step.
#pragma once

#include "runtime/engine/Engine.h"

namespace ingot {

struct Counts {
  /// Executed wave instructions by mnemonic.
  std::map<std::string, uint64_t> instructions;
  uint64_t weightBytes = 0;
  uint64_t cacheBytes = 0;
  uint64_t otherBytes = 0;

  Counts &operator+=(const Counts &other);
};

struct CountedLaunch {
  const schema::KernelT *kernel = nullptr;
  /// Only the simulator counts.
  std::optional<Counts> counts;
};

/// The launches of the step that has just run. On the simulator, counters must be enabled and have
/// been taken after the step before.
Result<std::vector<CountedLaunch>> takeCounts(const Engine &engine, const StepPlan &plan);

} // namespace ingot
