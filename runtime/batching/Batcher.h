// Runs jobs together on an engine, on the caller's thread.
//
// The device is given each step in two parts: the model, and the draws. While it runs one step's
// model, the host hands out the tokens of the step before, and then queues this step's draws and
// the next step's model. So draws always know the whole reply, and the device always has work.
//
// A round is queued whole, once the step before it is read. Where its draws depend on its drafts,
// the drafter runs first, and the host works the draws out while the model runs.
#pragma once

#include "runtime/batching/Drafting.h"
#include "runtime/engine/Engine.h"

namespace ingot::batching {

class Batcher {
public:
  /// `engine` was loaded with the capacity of `limits`, and must outlive the batcher.
  Batcher(Engine &engine, const ServiceLimits &limits, const ServiceOptions &options);

  void add(std::unique_ptr<Job> job);
  void cancel(RequestId id);
  void endAll(FinishReason reason, const std::string &error);
  bool isIdle() const { return jobs.empty() && !queued; }

  /// Finishes one step and hands out its tokens. The next may then be under way. After a failure,
  /// the device is of no more use.
  Status step();

  /// The jobs that have ended since the last call. They hold no pages, and have not been told.
  std::vector<std::unique_ptr<Job>> takeEnded() { return std::exchange(ended, {}); }
  const Metrics &metrics();

private:
  /// Runs one of the drafter's steps apart from the model, and reports it.
  Result<StepResult> runApart(const ScheduledStep &scheduled, Stages stages);
  Status catchUp();
  /// Plans a step, and runs what must come before it. Sets the stages that are left.
  Result<ScheduledStep *> plan(Stages &stages);
  Status queueModel(ScheduledStep &scheduled, Stages stages);
  /// Queues what is left of the step. Other threads work out the allowed tokens of constrained jobs
  /// while the model runs.
  Status queueRest(ScheduledStep &scheduled, std::optional<Stages> unqueued);
  Status runStep();
  void deliverRound(const SequenceStep &part, Job &job, int64_t kept);
  void deliver(const ScheduledStep &scheduled, const StepResult &result);
  void retire(Job &job);

  Engine &engine;
  bool useGraph;
  bool queuesAhead;
  std::function<void(const StepReport &)> onStep;
  Scheduler scheduler;
  Drafting drafting;
  /// The next step, if the device already has its model.
  ScheduledStep *queued = nullptr;
  /// In order of arrival.
  std::map<RequestId, std::unique_ptr<Job>> jobs;
  std::vector<std::unique_ptr<Job>> ended;
  Metrics totals;
};

} // namespace ingot::batching
