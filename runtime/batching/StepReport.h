// What an observer of a service sees of one step.
#pragma once

#include "runtime/engine/Engine.h"
#include "runtime/scheduler/Scheduler.h"

namespace ingot::batching {

/// Valid during the call.
struct StepReport {
  /// Its counters may be taken.
  Engine &engine;
  /// Its sequences are still as they were before the step.
  const ScheduledStep &scheduled;
  const StepResult &result;
  /// For each cache group.
  std::vector<int64_t> pagesInUse;
};

} // namespace ingot::batching
