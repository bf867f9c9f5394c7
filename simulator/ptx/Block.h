// Runs one block at a time, and each of its threads alone until it must wait for others.
#pragma once

#include "simulator/GridJob.h"
#include "simulator/ptx/Spaces.h"

namespace ingot::sim::ptx {

class Block final : public Executor {
public:
  void begin(std::string_view kernelName, const Program &program, const Launch &launch,
             const Memory &memory, const Options &options);

  void start(const WorkgroupId &id, Monitor &monitor) override;
  Expected<Outcome> resume() override;
  Counters takeCounters() override;

private:
  template <bool Counts>
  void runThread(Thread &thread);
  /// Returns whether any of the lanes can run on.
  bool runWarp(std::span<Thread> lanes);
  /// Returns the first member that keeps the lane from going on, or `warpSize` after running the
  /// instruction.
  unsigned tryToMeet(std::span<Thread> lanes, Thread &waiting);
  /// Returns false if every thread has exited.
  bool passBarrier();

  std::string_view kernelName;
  const Program *program = nullptr;
  const Launch *launch = nullptr;
  WorkgroupId id{};
  bool runsBackwards = false;
  Spaces spaces;
  std::vector<Thread> threads;
  std::vector<uint64_t> slots;
  std::vector<std::byte> locals;
  /// By instruction, summed over threads. Empty unless the launch is counted.
  std::vector<uint64_t> executed;
  /// Its culprit is the thread that is running.
  Meeting meeting{};
};

} // namespace ingot::sim::ptx
