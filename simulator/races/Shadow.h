// Remembers who touched each written byte, and finds the accesses that race.
#pragma once

#include "simulator/GridJob.h"
#include "simulator/races/Extent.h"
#include "simulator/races/History.h"

namespace ingot::sim {

/// As in "offset 12 of the allocation at 0x7000".
std::string describeByte(const Memory &memory, uint64_t address);
/// As in "workgroup (1, 0, 0)".
std::string describeWorkgroup(const GridJob &job, uint64_t index);

/// Plain reads are remembered only in words that this run or an earlier one has written.
class Shadow {
public:
  /// An access, and what its strand knows.
  struct Event {
    Access access;
    uint64_t workgroup;
    Stamp stamp;
    Past acquired; ///< What is ordered before it.
    Past released; ///< What it publishes, if it is an atomic write.

    Past observed = 0; ///< Set to what the atomic writes that it reads from have published.
    bool isRemembered = false;
  };

  Shadow(const GridJob &job, const Memory &memory) : job(job), memory(memory) {}

  void beginRun();
  /// Takes one lane of the event. Faults if that races with an earlier event.
  void touch(Event &event, uint64_t address);
  /// Fails for a race that only the whole run could show.
  Expected<void> endRun();
  /// Whether this run may have passed over a read of a word that it wrote later. A second run in
  /// the same order would not.
  bool mayHaveMissedReads() const;

  History history;

private:
  enum Kind : unsigned { Read, AtomicRead, Write, MaybeAtomicWrite, AtomicWrite, KindCount };

  struct Record {
    uint64_t workgroup;
    Stamp stamp;
    Stamp version; ///< Of the word. Who acquires an atomic write is ordered after that write too.
    uint32_t site;
    uint32_t older; ///< The next of its list, or 0.
    uint8_t bytes;  ///< A bit for each of the word's.
    Kind kind;
    uint64_t heir = nobody; ///< A workgroup with a later access that stands for this one.
  };
  static constexpr uint64_t nobody = ~uint64_t{0};

  /// Four bytes.
  struct Word {
    std::array<uint32_t, KindCount> newest = {}; ///< Places in `records`.
    std::array<Past, 4> published = {};
    Stamp version;
    bool isWatched = false;
    uint8_t atomicBytes = 0; ///< Those that a sure atomic has touched.
    uint8_t doubtedBytes = 0;
  };
  static constexpr uint64_t wordsPerPage = 64;
  using Page = std::array<Word, wordsPerPage>;

  /// Two unordered stores, which race unless they are atomic.
  struct Doubt {
    uint64_t word;
    Record earlier, later;
  };

  static Kind kindOf(Touch touch);
  static bool conflict(Kind first, Kind second);
  Page *findPage(uint64_t number, bool create);
  void check(const Event &event, const Record &record, uint64_t number, Word &word);
  void communicate(Event &event, Record &record, Word &word);
  void remember(Record record, Word &word);
  std::string describeRace(uint64_t word, const Record &earlier, const Record &later) const;

  const GridJob &job;
  const Memory &memory;
  std::unordered_map<uint64_t, Page> pages;
  std::deque<Record> records;
  std::vector<Doubt> doubts;
  std::pair<uint64_t, Page *> recentPage = {};
  std::vector<Extent> passedOver, firstWatched; ///< By site.
};

} // namespace ingot::sim
