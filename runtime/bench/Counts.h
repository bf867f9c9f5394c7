// Matches what the simulator counted with the launches of some calls.
#pragma once

#include "runtime/engine/Engine.h"

namespace ingot {

/// Bytes by the width of their load.
struct LoadedBytes {
  sim::BytesByWidth byWidth = {};

  uint64_t total() const;
  void add(const sim::BytesByWidth &bytes, uint64_t times = 1);
};

/// Of one launch, or summed over several.
struct Counts {
  /// Executed wave instructions by mnemonic.
  std::map<std::string, uint64_t> instructions;
  LoadedBytes weights;
  LoadedBytes cache;
  LoadedBytes other;
  sim::Cycles cycles;

  void add(const Counts &more, uint64_t times = 1);
  /// On global memory.
  bool hasAtomics() const;
};

struct CountedLaunch {
  const schema::EntryPointT *entry = nullptr;
  const schema::LaunchT *launch = nullptr;
  const schema::KernelT *kernel = nullptr;
  /// Only the simulator counts.
  std::optional<Counts> counts;
  sim::Costs costs;
  /// The weight bytes loaded, but no more of each weight than it has.
  uint64_t distinctWeightBytes = 0;
};

/// The kernel launches of the calls that have just run. On the simulator, counters must be enabled
/// and have been taken before those calls. Loads from the buffers at `caches` count as the cache's.
Result<std::vector<CountedLaunch>> takeCounts(const exec::Executor &executor,
                                              std::span<const exec::Call *const> calls,
                                              std::span<const driver::DeviceAddress> caches = {});
/// The same for the step that has just run.
Result<std::vector<CountedLaunch>> takeCounts(const RankEngine &engine);

} // namespace ingot
