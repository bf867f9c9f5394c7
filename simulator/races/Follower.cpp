// Carries knowledge through waits, cache controls and barriers, and notices fruitless reads.
#include "simulator/races/Follower.h"

#include <utility>

namespace ingot::sim {

bool Follower::access(const Access &access, uint64_t base, std::span<const uint32_t> offsets) {
  Extent extent = Extent::around(base, offsets, access.bytes);
  if (writes(access.touch))
    run.keeper.keep(extent, base, offsets, access.bytes);
  if (run.shadow)
    checkForRaces(access, base, offsets);
  bool waits = polls(access.touch) ? pollsInVain(access, base, offsets)
                                   : idlesLong(access, extent, offsets.size());
  if (waits) {
    waitingSite = access.site;
    awaitedAddress = extent.begin;
  }
  return waits;
}

bool Follower::pollsInVain(const Access &access, uint64_t base, std::span<const uint32_t> offsets) {
  bool isNews = false;
  for (uint32_t offset : offsets) {
    uint64_t value = 0;
    std::span bytes = std::as_writable_bytes(std::span(&value, 1));
    std::ignore = run.memory.read(base + offset, bytes.first(std::min(access.bytes, 8U)));
    auto [last, isFirst] = polledValues.try_emplace({access.strand, access.site, base + offset});
    bool hasChanged = std::exchange(last->second, value) != value;
    isNews |= isFirst || hasChanged;
    // A fetch may have changed the value itself, as when a wait counts its rounds.
    if (isFirst || (hasChanged && access.touch == Touch::AtomicRead))
      run.standstill = {};
  }
  if (!isNews)
    run.standstill.effort += Standstill::effortOfPoll;
  return !isNews;
}

/// A loop of plain loads, or of updates of too narrow a scope, is no right way to wait, but it must
/// come to an end too. A write is slower to end the turn, so that a read beside it gets the blame.
bool Follower::idlesLong(const Access &access, const Extent &extent, size_t lanes) {
  constexpr uint64_t idleLanesPerTurn = 1 << 15;
  if (extentOfSite[access.site].include(extent)) {
    run.standstill = {};
    idleLanes = 0;
    return false;
  }
  run.standstill.effort += lanes;
  idleLanes += lanes;
  if (idleLanes < (writes(access.touch) ? 2 * idleLanesPerTurn : idleLanesPerTurn))
    return false;
  idleLanes = 0;
  return true;
}

void Follower::checkForRaces(const Access &access, uint64_t base,
                             std::span<const uint32_t> offsets) {
  Strand &strand = strandAt(access.strand);
  Stream &stream = writes(access.touch) && !polls(access.touch) ? strand.stores : strand.loads;
  Shadow::Event event = {access, workgroup, stream.now, strand.acquired, strand.released};
  for (size_t lane = 0; lane < offsets.size(); ++lane)
    if (lane == 0 || offsets[lane] != offsets[lane - 1])
      run.shadow->touch(event, base + offsets[lane]);
  stream.observed = run.shadow->history.join(stream.observed, event.observed);
  stream.isRemembered |= event.isRemembered;
  // A constant read has a queue of its own, and is taken to be complete at once.
  stream.isIncomplete |= access.touch != Touch::ConstantRead;
}

Follower::Strand &Follower::strandAt(uint32_t number) {
  History &history = run.shadow->history;
  while (strands.size() <= number) {
    Strand &strand = strands.emplace_back();
    strand.loads.now = history.newClock();
    strand.stores.now = history.newClock();
  }
  return strands[number];
}

Past Follower::withAccessesOf(Stream &stream, Past past) {
  if (!stream.isRemembered)
    return past;
  past = run.shadow->history.add(past, stream.now);
  ++stream.now.time;
  return past;
}

Past Follower::everythingIssued(Strand &strand) {
  return withAccessesOf(strand.loads, withAccessesOf(strand.stores, strand.complete));
}

void Follower::await(Strand &strand, Stream &stream) {
  strand.complete = withAccessesOf(stream, strand.complete);
  strand.observed = run.shadow->history.join(strand.observed, stream.observed);
  stream = {stream.now};
}

void Follower::order(uint32_t number, uint8_t steps) {
  if (!run.shadow)
    return;
  History &history = run.shadow->history;
  Strand &strand = strandAt(number);
  if (steps & step::AwaitLoads)
    await(strand, strand.loads);
  if (steps & step::AwaitStores) {
    await(strand, strand.stores);
    strand.released = history.join(strand.released, std::exchange(strand.writingBack, 0));
  }
  if (steps & step::WriteBack)
    strand.writingBack = everythingIssued(strand);
  if (steps & step::Acquire) {
    strand.complete = history.join(strand.complete, strand.observed);
    strand.reached = history.join(strand.reached, std::exchange(strand.observed, 0));
  }
  if (steps & step::Refresh)
    strand.acquired = strand.reached;
  if ((steps & step::Release) && !strand.loads.isIncomplete && !strand.stores.isIncomplete) {
    await(strand, strand.loads);
    strand.released = history.join(strand.released, strand.complete);
  }
  if (steps & (step::Arrive | step::ArriveEarly)) {
    if (!strand.loads.isIncomplete)
      await(strand, strand.loads);
    strand.brought = static_cast<const Knowledge &>(strand);
    if (steps & step::ArriveEarly)
      strand.brought.complete = everythingIssued(strand);
  }
}

void Follower::meet(std::span<const uint32_t> members) {
  if (!run.shadow)
    return;
  History &history = run.shadow->history;
  for (Past Knowledge::*part :
       {&Knowledge::complete, &Knowledge::released, &Knowledge::observed, &Knowledge::reached}) {
    Past common = 0;
    for (uint32_t member : members)
      common = history.join(common, strandAt(member).brought.*part);
    // Strands that know the same get the same node, and so share one walk of the history.
    for (uint32_t member : members) {
      Past &own = strands[member].*part;
      own = own == strands[member].brought.*part ? common : history.join(own, common);
    }
  }
}

} // namespace ingot::sim
