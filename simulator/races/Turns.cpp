// Gives waiting workgroups their turns, until they end or nothing moves any more.
#include "simulator/races/Turns.h"

#include "simulator/races/Follower.h"

namespace ingot::sim {
namespace {

struct Resident {
  Executor *executor;
  std::unique_ptr<Follower> follower;
};

tl::unexpected<Failure> endlessWait(const GridJob &job, const Memory &memory,
                                    const Follower &follower) {
  std::string reason =
      job.workgroupCount() <= job.capacity
          ? "and no workgroup is left to end the wait"
          : fmt::format("but the card holds only {} of the grid's {} workgroups at once",
                        job.capacity, job.workgroupCount());
  return failure(FailureKind::KernelFault, "kernel '{}', {}: {}: endless wait: it waits on {}, {}",
                 job.kernelName, describeWorkgroup(job, follower.workgroup),
                 job.describe(follower.waitingSite), describeByte(memory, follower.awaitedAddress),
                 reason);
}

} // namespace

Expected<Counters> runInTurns(const GridJob &job, const Memory &memory, Backup &backup,
                              Shadow *shadow,
                              const std::function<uint64_t(uint64_t)> &workgroupAt) {
  constexpr uint64_t patientRounds = 4;
  if (shadow)
    shadow->beginRun();
  Follower::Run run = {memory, Backup::Keeper(backup), shadow};
  uint64_t count = job.workgroupCount();
  uint64_t started = 0;
  std::vector<Executor *> vacant;
  std::deque<Resident> waiting;

  while (started < count || !waiting.empty()) {
    if (started < count && (waiting.empty() || count <= job.capacity)) {
      if (vacant.empty())
        vacant.push_back(&job.prepare(waiting.size(), 0));
      uint64_t workgroup = workgroupAt(started++);
      waiting.push_front({vacant.back(), std::make_unique<Follower>(run, workgroup)});
      vacant.pop_back();
      waiting.front().executor->start(job.workgroupAt(workgroup), *waiting.front().follower);
    } else if (++run.standstill.turns > patientRounds * waiting.size() &&
               run.standstill.effort > Standstill::endlessEffort) {
      auto first = std::ranges::min_element(
          waiting, {}, [](const Resident &resident) { return resident.follower->workgroup; });
      return endlessWait(job, memory, *first->follower);
    }

    Expected<Executor::Outcome> outcome = waiting.front().executor->resume();
    if (!outcome)
      return tl::unexpected(outcome.error());
    if (*outcome == Executor::Outcome::Ended) {
      vacant.push_back(waiting.front().executor);
      run.standstill = {};
    } else {
      waiting.push_back(std::move(waiting.front()));
    }
    waiting.pop_front();
  }

  if (Expected<void> verdict = shadow ? shadow->endRun() : Expected<void>(); !verdict)
    return tl::unexpected(verdict.error());
  Counters counters;
  for (Executor *executor : vacant)
    counters.add(executor->takeCounters());
  return counters;
}

} // namespace ingot::sim
