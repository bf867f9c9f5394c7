// Decides which steps of a batcher become rounds, and with which drafts.
#pragma once

#include "runtime/batching/Job.h"
#include "runtime/speculation/RoundCosts.h"

namespace ingot::batching {

class Drafting {
public:
  /// `engine` must outlive this.
  Drafting(const Engine &engine, const Speculation &speculation, bool deterministic);

  /// Whether a step of these jobs would be a round, as far as their tokens are known.
  bool isWanted(std::span<Sequence *const> jobs) { return chooseLength(jobs) > 0; }
  /// Returns whether the step that the scheduler has just planned has become a round. A drafter's
  /// tokens are still to be filled in.
  bool addDrafts(Scheduler &scheduler, const ScheduledStep &step);
  bool hasDrafter() const { return speculation.drafter != nullptr; }

private:
  /// It leaves each job's `roundTokens` with the longest draft that it may have.
  int64_t chooseLength(std::span<Sequence *const> jobs);

  const Engine &engine;
  Speculation speculation;
  RoundCosts costs;
};

} // namespace ingot::batching
