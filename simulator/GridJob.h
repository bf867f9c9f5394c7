// Runs the workgroups of a launch, whatever their instruction set.
#pragma once

#include "simulator/Dispatch.h"
#include "simulator/races/Monitor.h"

#include <functional>

namespace ingot::sim {

using WorkgroupId = std::array<uint32_t, 3>;

/// Holds one workgroup at a time.
class Executor {
public:
  enum class Outcome { Ended, Waiting };

  virtual ~Executor() = default;

  /// Sets up a workgroup in place of the last one, which may not have ended.
  virtual void start(const WorkgroupId &id, Monitor &monitor) = 0;
  /// Runs it to its end. If the monitor says that a strand waits, the other strands get a turn,
  /// and then the answer is `Waiting`, even if all have met at a barrier since. A failure names
  /// the kernel, the workgroup, the strand and the instruction.
  virtual Expected<Outcome> resume() = 0;
  /// What has run since the last call.
  virtual Counters takeCounters() = 0;
};

struct GridJob {
  std::string_view kernelName;
  std::array<uint32_t, 3> grid;
  uint64_t capacity; ///< How many of its workgroups the card holds at once.
  uint32_t sites;
  /// As in "`s_nop 0` at +0x1c".
  std::function<std::string(uint32_t site)> describe;
  /// Readies the executor of that number, with counts of zero, for use on that host thread. Only
  /// the caller of `runGrid` calls it. Numbers count up from 0, and start again with each run of
  /// the grid; an executor stays where it is when later ones are made.
  std::function<Executor &(unsigned number, unsigned thread)> prepare;

  uint64_t workgroupCount() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  WorkgroupId workgroupAt(uint64_t index) const {
    uint64_t row = index / grid[0];
    return {static_cast<uint32_t>(index % grid[0]), static_cast<uint32_t>(row % grid[1]),
            static_cast<uint32_t>(row / grid[1])};
  }
};

/// Spreads the grid over host threads, or samples it, and checks it for races and endless waits.
/// It may run the grid several times, but memory and the counts are those of one run.
Expected<Counters> runGrid(const GridJob &job, Memory &memory, const Options &options);

} // namespace ingot::sim
