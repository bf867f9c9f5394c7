// Who has touched each part of a block's shared memory since the last barrier.
#pragma once

#include "simulator/ptx/Program.h"

namespace ingot::sim::ptx {

enum class Use : uint8_t { Read, Write, Update };

/// Only `bar.sync` and `bar.warp.sync` order two threads, even those of one warp.
class SharedHistory {
public:
  struct Range {
    uint32_t offset;
    uint32_t bytes;
  };

  /// No write is narrower than `grain` bytes, so that nothing finer need be told apart.
  void reset(uint32_t sharedBytes, unsigned grain, unsigned threads, bool checkRaces);

  /// Faults on a race, and on bytes that a `cp.async` may still be writing.
  void note(unsigned thread, Use use, Range range, uint32_t line);
  /// With the line of the copy that now owns the range, or 0 once it has ended.
  void markCopy(Range range, uint32_t line);

  void passBarrier();
  void passWarpBarrier(unsigned warp, uint32_t members);

private:
  /// Lanes of one warp, with the latest of their accesses.
  struct Visitors {
    uint32_t time = 0;
    uint32_t lanes = 0;
    uint32_t line : 27 = 0;
    uint32_t warp : 5 = 0;
  };
  /// Two warps stand for any more, since no thread is in both.
  using Crowd = std::array<Visitors, 2>;

  struct Cell {
    Visitors writer;
    uint32_t copyLine = 0;
    Crowd readers;
    Crowd updaters;
  };

  /// Those of the visitors' lanes whose accesses no barrier puts before the thread's.
  uint32_t unordered(const Visitors &visitors, unsigned thread) const;
  void check(const Visitors &visitors, unsigned thread, const char *verb) const;
  void join(Crowd &crowd, const Visitors &arrival, unsigned thread) const;

  std::vector<Cell> cells;
  unsigned grainShift = 0;
  bool checksRaces = true;
  uint32_t barrierTime = 0;
  std::array<uint32_t, 32> warpTimes{};
  /// For each thread, the time before which each lane's accesses are ordered before its own.
  std::vector<std::array<uint32_t, warpSize>> horizons;
};

} // namespace ingot::sim::ptx
