// Follows one workgroup of a grid that runs in turns: what its strands know, and whether they wait.
#pragma once

#include "simulator/races/Backup.h"
#include "simulator/races/Shadow.h"

#include <map>
#include <tuple>

namespace ingot::sim {

/// How long no workgroup has ended, taken an instruction to new addresses or polled a new value.
struct Standstill {
  uint64_t effort = 0; ///< In accesses of one lane.
  uint64_t turns = 0;

  static constexpr uint64_t effortOfPoll = 1 << 11;
  static constexpr uint64_t endlessEffort = effortOfPoll << 16;
};

class Follower final : public Monitor {
public:
  /// What the followers of one run have in common.
  struct Run {
    const Memory &memory;
    Backup::Keeper keeper;
    Shadow *shadow; ///< Null to skip the check for races.
    Standstill standstill;
  };

  Follower(Run &run, uint64_t workgroup)
      : Monitor(/*takesTurns=*/true), workgroup(workgroup), run(run) {}

  bool access(const Access &access, uint64_t base, std::span<const uint32_t> offsets) override;
  void order(uint32_t strand, uint8_t steps) override;
  void meet(std::span<const uint32_t> members) override;

  const uint64_t workgroup;
  // Of the read that last seemed to wait.
  uint32_t waitingSite = 0;
  uint64_t awaitedAddress = 0;

private:
  /// Loads and stores complete apart.
  struct Stream {
    Stamp now;
    Past observed = 0; ///< By its atomics.
    bool isIncomplete = false;
    bool isRemembered = false; ///< By the shadow, and not yet part of `complete`.
  };

  /// What a barrier passes on.
  struct Knowledge {
    Past complete = 0; ///< What a release would cover.
    Past released = 0; ///< What atomic writes publish.
    Past observed = 0; ///< What an acquire would cover.
    Past reached = 0;  ///< What has been acquired, but for a refresh.
  };

  struct Strand : Knowledge {
    Stream loads, stores;
    Past writingBack = 0;
    Past acquired = 0;
    Knowledge brought; ///< To the barrier.
  };

  Strand &strandAt(uint32_t number);
  Past withAccessesOf(Stream &stream, Past past);
  Past everythingIssued(Strand &strand);
  void await(Strand &strand, Stream &stream);
  void checkForRaces(const Access &access, uint64_t base, std::span<const uint32_t> offsets);
  bool pollsInVain(const Access &access, uint64_t base, std::span<const uint32_t> offsets);
  bool idlesLong(const Access &access, const Extent &extent, size_t lanes);

  Run &run;
  std::vector<Strand> strands;
  std::unordered_map<uint32_t, Extent> extentOfSite;
  /// By strand, site and address.
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, uint64_t> polledValues;
  uint64_t idleLanes = 0;
};

} // namespace ingot::sim
