// Compares each access with the earlier ones of other workgroups to the same bytes.
#include "simulator/races/Shadow.h"

#include "simulator/machine/Fault.h"

#include <algorithm>
#include <bit>

namespace ingot::sim {

std::string describeByte(const Memory &memory, uint64_t address) {
  uint64_t start = memory.find(address)->address;
  return fmt::format("offset {} of the allocation at {:#x}", address - start, start);
}

std::string describeWorkgroup(const GridJob &job, uint64_t index) {
  WorkgroupId id = job.workgroupAt(index);
  return fmt::format("workgroup ({}, {}, {})", id[0], id[1], id[2]);
}

Shadow::Kind Shadow::kindOf(Touch touch) {
  if (isAtomic(touch))
    return writes(touch) ? AtomicWrite : AtomicRead;
  return touch == Touch::MaybeAtomicWrite ? MaybeAtomicWrite : writes(touch) ? Write : Read;
}

bool Shadow::conflict(Kind first, Kind second) {
  if (first < Write && second < Write)
    return false;
  return first == Read || first == Write || second == Read || second == Write;
}

void Shadow::beginRun() {
  history = {};
  records.resize(1);
  doubts.clear();
  passedOver.assign(job.sites, {});
  firstWatched.assign(job.sites, {});
  for (auto &[number, page] : pages)
    for (Word &word : page)
      word = {.isWatched = word.isWatched, .atomicBytes = word.atomicBytes};
}

Shadow::Page *Shadow::findPage(uint64_t number, bool create) {
  if (recentPage.first != number || (create && !recentPage.second)) {
    auto page = create ? pages.try_emplace(number).first : pages.find(number);
    recentPage = {number, page == pages.end() ? nullptr : &page->second};
  }
  return recentPage.second;
}

bool Shadow::mayHaveMissedReads() const {
  return std::ranges::any_of(firstWatched, [&](const Extent &watched) {
    return watched.end != 0 && std::ranges::any_of(passedOver, [&](const Extent &read) {
             return read.overlaps(watched);
           });
  });
}

void Shadow::touch(Event &event, uint64_t address) {
  Kind kind = kindOf(event.access.touch);
  uint64_t end = address + event.access.bytes;
  for (uint64_t count = 0; address < end; address += count) {
    count = std::min(end - address, 4 - address % 4);
    uint64_t number = address / 4;
    Page *page = findPage(number / wordsPerPage, /*create=*/kind != Read);
    Word *word = page ? &(*page)[number % wordsPerPage] : nullptr;
    if (!word || !word->isWatched) {
      (kind == Read ? passedOver : firstWatched)[event.access.site].include(
          {4 * number, 4 * number + 4});
      if (kind == Read || !word)
        continue;
      word->isWatched = true;
    }
    Record record = {.workgroup = event.workgroup,
                     .stamp = event.stamp,
                     .site = event.access.site,
                     .bytes = static_cast<uint8_t>(((1 << count) - 1) << address % 4),
                     .kind = kind};
    check(event, record, number, *word);
    communicate(event, record, *word);
    remember(record, *word);
    event.isRemembered = true;
  }
}

void Shadow::check(const Event &event, const Record &record, uint64_t number, Word &word) {
  Past acquired = event.access.touch == Touch::ConstantRead ? 0 : event.acquired;
  for (Kind kind : {Write, MaybeAtomicWrite, AtomicWrite, Read, AtomicRead}) {
    bool isDoubtful = kind == MaybeAtomicWrite && record.kind == MaybeAtomicWrite &&
                      (record.bytes & ~word.atomicBytes & ~word.doubtedBytes) != 0;
    if (!isDoubtful && !conflict(kind, record.kind))
      continue;
    for (uint32_t *link = &word.newest[kind]; *link != 0;) {
      Record &earlier = records[*link];
      uint8_t shared = earlier.bytes & record.bytes;
      bool isRival = shared != 0 && earlier.workgroup != record.workgroup;
      bool isOrdered = isRival && (history.includes(acquired, earlier.stamp) ||
                                   history.includes(acquired, earlier.version));
      if (isRival && !isOrdered) {
        if (!isDoubtful)
          fault("{}", describeRace(number, earlier, record));
        if (shared & ~word.doubtedBytes)
          doubts.push_back({number, earlier, record});
        word.doubtedBytes |= shared;
      }
      // Whatever would race with the earlier access now races with this one, unless it is of this
      // workgroup. So the earlier one is forgotten only once it has heirs in two workgroups.
      bool inherits =
          isOrdered && shared == earlier.bytes && (record.kind == Write || record.kind == kind);
      if (inherits && earlier.heir == nobody)
        earlier.heir = record.workgroup;
      if (inherits && earlier.heir != record.workgroup)
        *link = earlier.older;
      else
        link = &earlier.older;
    }
  }
}

/// An update carries on what its word has published, and a store starts afresh.
void Shadow::communicate(Event &event, Record &record, Word &word) {
  Touch touch = event.access.touch;
  Past present = 0;
  if (isAtomic(touch)) {
    word.atomicBytes |= record.bytes;
    for (unsigned byte = 0; byte < 4 && touch != Touch::AtomicWrite; ++byte)
      if (record.bytes >> byte & 1)
        present = history.join(present, word.published[byte]);
    event.observed = history.join(event.observed, present);
  }
  if (!writes(touch))
    return;
  Past published = 0;
  if (touch != Touch::Write) {
    if (word.version.clock == 0)
      word.version = history.newClock();
    ++word.version.time;
    record.version = word.version;
    published = history.add(history.join(present, event.released), word.version);
  }
  for (unsigned byte = 0; byte < 4; ++byte)
    if (record.bytes >> byte & 1)
      word.published[byte] = published;
}

/// A strand's access replaces a like one of its own, so that a loop leaves few records.
void Shadow::remember(Record record, Word &word) {
  constexpr unsigned recentRecords = 4;
  uint32_t &newest = word.newest[record.kind];
  uint32_t place = newest;
  for (unsigned age = 0; age < recentRecords && place != 0; ++age, place = records[place].older) {
    Record &recent = records[place];
    if (recent.stamp.clock == record.stamp.clock && recent.bytes == record.bytes) {
      record.older = recent.older;
      recent = record;
      return;
    }
  }
  record.older = newest;
  newest = records.size();
  records.push_back(record);
}

/// Stores that may be atomic are taken to be so where something uses their bytes atomically.
Expected<void> Shadow::endRun() {
  for (const auto &[number, earlier, later] : doubts)
    if (earlier.bytes & later.bytes &
        ~pages[number / wordsPerPage][number % wordsPerPage].atomicBytes)
      return failure(FailureKind::KernelFault, "kernel '{}', {}: {}: {}", job.kernelName,
                     describeWorkgroup(job, later.workgroup), job.describe(later.site),
                     describeRace(number, earlier, later));
  return {};
}

std::string Shadow::describeRace(uint64_t word, const Record &earlier, const Record &later) const {
  static constexpr const char *does[] = {"reads", "atomically reads", "writes", "writes",
                                         "atomically writes"};
  static constexpr const char *did[] = {"read", "atomically read", "wrote", "wrote",
                                        "atomically wrote"};
  uint64_t byte = 4 * word + std::countr_zero(static_cast<unsigned>(earlier.bytes & later.bytes));
  return fmt::format("global race: it {} {}, which {} {} with {}, and no release and acquire of "
                     "agent scope order the two",
                     does[later.kind], describeByte(memory, byte),
                     describeWorkgroup(job, earlier.workgroup), did[earlier.kind],
                     job.describe(earlier.site));
}

} // namespace ingot::sim
