// One thread's view of global memory during a dispatch, with its count of loaded bytes.
#pragma once

#include "simulator/Memory.h"
#include "simulator/machine/Wave.h"
#include "support/LaunchCosts.h"

#include <array>
#include <vector>

namespace ingot::sim {

struct Region {
  Allocation allocation; ///< Its id is 0 for arguments and code, which are read-only.
  BytesByWidth bytesLoaded = {};
};

class AddressSpace {
public:
  /// `readOnly` are host buffers that kernels see at their host addresses.
  void reset(const Memory &memory, std::span<const std::span<const std::byte>> readOnly);

  /// The region that holds all of an access. `site` names the instruction, to speed up the search.
  Region &find(uint64_t address, unsigned bytes, uint32_t site) {
    Region *&recent = recentRegions[site % recentRegions.size()];
    if (!recent || !recent->allocation.contains(address, bytes))
      recent = &search(address, bytes);
    return *recent;
  }

  /// The size of the union of `bytes` bytes at each lane's offset.
  unsigned distinctBytes(const Wave &wave, const uint32_t *offsets, unsigned bytes, uint32_t site);

  /// By `Allocation::id`, since the last call.
  std::map<uint64_t, BytesByWidth> takeBytesLoaded();

  /// What each line of the program has loaded into vector registers.
  std::vector<uint32_t> bytesByLine;

private:
  /// An instruction's lanes keep their distances from one execution to the next.
  struct Footprint {
    uint32_t distances[maxLanes] = {};
    unsigned lanes = 0;
    unsigned bytes = 0;
    unsigned distinctBytes = 0;
  };

  Region &search(uint64_t address, unsigned bytes);

  const Memory *memory = nullptr;
  std::map<uint64_t, Region> used;
  std::array<Region *, 256> recentRegions{};
  std::array<Footprint, 64> footprints;
};

} // namespace ingot::sim
