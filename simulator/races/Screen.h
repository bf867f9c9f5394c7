// The quick look at a launch: do its workgroups leave each other alone?
#pragma once

#include "simulator/races/Backup.h"
#include "simulator/races/Monitor.h"

#include <vector>

namespace ingot::sim {

/// Watches one host thread. It blames nobody: where workgroups share a byte, or one seems to wait,
/// the grid runs again in turns, and that run decides.
class Screen final : public Monitor {
public:
  enum class Purpose { Run, Check, Sample };

  Screen(uint32_t siteCount, Backup &backup, Purpose purpose)
      : Monitor(/*takesTurns=*/false), purpose(purpose), keeper(backup), placeOfSite(siteCount) {}

  void beginWorkgroup();
  bool access(const Access &access, uint64_t base, std::span<const uint32_t> offsets) override;

  /// Whether the grid has to run in turns. The screens are those of all its threads.
  static bool needsTurns(std::span<Screen> screens);

private:
  struct Site {
    Touch touch;
    uint32_t bytes; ///< Of its widest access.
    Extent inLaunch;
    Extent inWorkgroup;
    uint64_t workgroup = 0; ///< Whose `inWorkgroup` is.
    uint32_t shape = 0;     ///< Of its last entry.
    bool isLogged = false;
    bool meetsWrites = false;
  };

  /// One access of all lanes. The place in `shapes` has their number, then each one's distance
  /// from `address`; most instructions keep one shape.
  struct Entry {
    uint64_t address;
    uint32_t shape;
    uint32_t site; ///< A place in `sites`, or `nextWorkgroup`.
  };
  static constexpr uint32_t nextWorkgroup = ~0U;

  [[noreturn]] void giveUp();
  uint32_t addSite(const Access &access);
  void addShape(Site &site, uint32_t lowest, std::span<const uint32_t> offsets);
  size_t logBytes() const { return log.size() * sizeof(Entry) + shapes.size() * sizeof(uint32_t); }
  void stopLoggingDistantReads();
  static void markSitesThatMeetWrites(std::span<Screen> screens);

  Purpose purpose;
  bool gaveUp = false;
  Backup::Keeper keeper;
  std::vector<uint32_t> placeOfSite; ///< One more than the place in `sites`, or 0.
  std::vector<Site> sites;
  std::vector<Entry> log;
  std::vector<uint32_t> shapes = {0};
  size_t reviewedLogBytes = 0;
  uint64_t workgroup = 0;
  uint64_t idleLanes = 0;
};

} // namespace ingot::sim
