// Finds races between threads on shared memory, and uses of copies that have not ended.
#include "simulator/ptx/SharedHistory.h"

#include <algorithm>
#include <bit>

namespace ingot::sim::ptx {

void SharedHistory::reset(uint32_t sharedBytes, unsigned grain, unsigned threads, bool checkRaces) {
  grainShift = std::countr_zero(grain);
  cells.assign(alignedUp(sharedBytes, grain) / grain, {});
  horizons.assign(threads, {});
  checksRaces = checkRaces;
  warpTimes.fill(barrierTime = 1);
}

uint32_t SharedHistory::unordered(const Visitors &visitors, unsigned thread) const {
  if (visitors.warp != thread / warpSize)
    return visitors.lanes;
  uint32_t lanes = visitors.lanes & ~(1U << thread % warpSize);
  // Without a `bar.warp.sync` since, no lane's horizon has passed the access.
  if (visitors.time == warpTimes[visitors.warp])
    return lanes;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    if (visitors.time < horizons[thread][lane])
      lanes &= ~(1U << lane);
  return lanes;
}

void SharedHistory::check(const Visitors &visitors, unsigned thread, const char *verb) const {
  if (visitors.time < barrierTime)
    return;
  if (uint32_t lanes = unordered(visitors, thread))
    fault("a race on shared memory: thread {} {} these bytes at line {}, with no barrier between",
          visitors.warp * warpSize + std::countr_zero(lanes), verb, uint32_t{visitors.line});
}

void SharedHistory::join(Crowd &crowd, const Visitors &arrival, unsigned thread) const {
  Visitors &visitors = crowd[crowd[0].time >= barrierTime && crowd[0].warp != arrival.warp];
  // What is ordered before this access needs no record of its own any more.
  bool stays = visitors.time >= barrierTime && visitors.warp == arrival.warp;
  uint32_t earlier = stays ? unordered(visitors, thread) : 0;
  visitors = arrival;
  visitors.lanes |= earlier;
}

void SharedHistory::note(unsigned thread, Use use, Range range, uint32_t line) {
  Visitors arrival = {warpTimes[thread / warpSize], 1U << thread % warpSize, line,
                      thread / warpSize};
  uint32_t last = (range.offset + range.bytes - 1) >> grainShift;
  for (uint32_t index = range.offset >> grainShift; index <= last; ++index) {
    Cell &cell = cells[index];
    if (cell.copyLine != 0)
      fault("the cp.async at line {} may still be writing these bytes: its thread has not waited "
            "for it",
            cell.copyLine);
    if (!checksRaces)
      continue;
    check(cell.writer, thread, "wrote");
    for (unsigned which = 0; which < 2; ++which) {
      if (use != Use::Read)
        check(cell.readers[which], thread, "read");
      if (use != Use::Update)
        check(cell.updaters[which], thread, "updated");
    }
    if (use == Use::Write)
      cell.writer = arrival;
    else
      join(use == Use::Read ? cell.readers : cell.updaters, arrival, thread);
  }
}

void SharedHistory::markCopy(Range range, uint32_t line) {
  for (Cell &cell : std::span(cells).subspan(range.offset >> grainShift, range.bytes >> grainShift))
    cell.copyLine = line;
}

void SharedHistory::passBarrier() {
  barrierTime = std::ranges::max(warpTimes) + 1;
  warpTimes.fill(barrierTime);
}

void SharedHistory::passWarpBarrier(unsigned warp, uint32_t members) {
  std::array<uint32_t, warpSize> joined{};
  ++warpTimes[warp];
  for (uint32_t rest = members; rest != 0; rest &= rest - 1) {
    unsigned member = std::countr_zero(rest);
    for (unsigned lane = 0; lane < warpSize; ++lane)
      joined[lane] = std::max(joined[lane], horizons[warp * warpSize + member][lane]);
    joined[member] = warpTimes[warp];
  }
  for (uint32_t rest = members; rest != 0; rest &= rest - 1)
    horizons[warp * warpSize + std::countr_zero(rest)] = joined;
}

} // namespace ingot::sim::ptx
