// A grid first runs on all host threads, under a quick screen. Only if its workgroups share bytes,
// use atomics or seem to wait is that run undone, and the grid runs in turns.
#include "simulator/GridJob.h"

#include "simulator/costs/Sampling.h"
#include "simulator/machine/ThreadPool.h"
#include "simulator/races/Screen.h"
#include "simulator/races/Turns.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <random>

namespace ingot::sim {
namespace {

/// The order in which workgroups start.
class StartOrder {
public:
  StartOrder(uint64_t count, std::optional<uint64_t> seed) {
    if (!seed)
      return;
    shuffled.resize(count);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937_64(*seed));
  }

  uint64_t operator()(uint64_t place) const { return shuffled.empty() ? place : shuffled[place]; }

private:
  std::vector<uint64_t> shuffled;
};

Expected<Executor::Outcome> runScreened(Executor &executor, Screen &screen, const WorkgroupId &id) {
  screen.beginWorkgroup();
  executor.start(id, screen);
  return executor.resume();
}

/// Hands out workgroups, and keeps the fault of the earliest so that thread timing cannot change
/// which one is reported.
class WorkQueue {
public:
  WorkQueue(const GridJob &job, const StartOrder &order, unsigned threads)
      : job(job), order(order), end(job.workgroupCount()),
        batch(std::max<uint64_t>(1, job.workgroupCount() / (uint64_t{threads} * 32))) {}

  void drain(Executor &executor, Screen &screen) {
    for (uint64_t first = next.fetch_add(batch); first < end; first = next.fetch_add(batch))
      for (uint64_t index = first; index < first + batch && index < end; ++index)
        if (auto result = runScreened(executor, screen, job.workgroupAt(order(index))); !result)
          stopAt(index, std::move(result.error()));
  }

  std::optional<Failure> firstFault;

private:
  void stopAt(uint64_t index, Failure cause) {
    std::lock_guard lock(mutex);
    if (index < end) {
      end = index;
      firstFault = std::move(cause);
    }
  }

  const GridJob &job;
  const StartOrder &order;
  std::atomic<uint64_t> next = 0;
  std::atomic<uint64_t> end;
  uint64_t batch;
  std::mutex mutex;
};

Expected<Counters> runOnThreads(const GridJob &job, const StartOrder &order,
                                std::span<Screen> screens) {
  static std::mutex poolMutex;
  static auto *pool = new ThreadPool; // Never destroyed, since its threads never end.
  std::lock_guard lock(poolMutex);

  std::vector<Executor *> executors(screens.size());
  for (unsigned thread = 0; thread < screens.size(); ++thread)
    executors[thread] = &job.prepare(thread, thread);
  WorkQueue queue(job, order, screens.size());
  pool->run(screens.size(),
            [&](unsigned thread) { queue.drain(*executors[thread], screens[thread]); });
  if (queue.firstFault)
    return tl::unexpected(*queue.firstFault);
  Counters counters;
  for (Executor *executor : executors)
    counters.add(executor->takeCounters());
  return counters;
}

Expected<Counters> sampleGrid(const GridJob &job, Screen &screen) {
  Executor &executor = job.prepare(0, 0);
  std::optional<Failure> firstFault;
  Counters total = countBySampling(job.grid, [&](const WorkgroupId &id) {
    if (firstFault)
      return Counters();
    if (auto result = runScreened(executor, screen, id); !result)
      firstFault = std::move(result.error());
    return executor.takeCounters();
  });
  if (firstFault)
    return tl::unexpected(*firstFault);
  return total;
}

/// Backwards and then forwards, so that of any two workgroups each comes first once. A wait or an
/// order that holds only by luck then fails, whatever the seed.
Expected<Counters> checkInTurns(const GridJob &job, const Memory &memory, Backup &backup) {
  Shadow shadow(job, memory);
  Expected<Counters> counters;
  for (bool isBackwards : {true, false}) {
    auto order = [&](uint64_t place) {
      return isBackwards ? job.workgroupCount() - 1 - place : place;
    };
    do {
      backup.restore();
      counters = runInTurns(job, memory, backup, &shadow, order);
      if (!counters)
        return counters;
    } while (shadow.mayHaveMissedReads());
  }
  return counters;
}

} // namespace

Expected<Counters> runGrid(const GridJob &job, Memory &memory, const Options &options) {
  uint64_t count = job.workgroupCount();
  bool checks = options.checkRaces && !options.sample && count > 1;
  Screen::Purpose purpose = checks           ? Screen::Purpose::Check
                            : options.sample ? Screen::Purpose::Sample
                                             : Screen::Purpose::Run;
  StartOrder order(count, options.sample ? std::nullopt : options.seed);
  Backup backup(memory);
  std::vector<Screen> screens(options.sample ? 1 : std::min<uint64_t>(options.threads, count),
                              Screen(job.sites, backup, purpose));
  Expected<Counters> counters =
      options.sample ? sampleGrid(job, screens[0]) : runOnThreads(job, order, screens);
  if (!Screen::needsTurns(screens))
    return counters;

  screens.clear();
  if (checks) {
    counters = checkInTurns(job, memory, backup);
    if (!counters || !options.seed)
      return counters;
  }
  backup.restore();
  return runInTurns(job, memory, backup, nullptr, std::cref(order));
}

} // namespace ingot::sim
