// Keeps what a launch overwrites, so that its grid can run again.
#pragma once

#include "simulator/Memory.h"
#include "simulator/races/Extent.h"

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace ingot::sim {

class Backup {
public:
  /// One host thread's way in, which takes no lock for pages that it has just met.
  class Keeper {
  public:
    explicit Keeper(Backup &backup) : backup(backup) {}

    /// Comes before a write of `bytes` bytes at each offset from `base`, all within `extent`.
    void keep(const Extent &extent, uint64_t base, std::span<const uint32_t> offsets,
              uint32_t bytes);

  private:
    void keepPageOf(uint64_t address);

    Backup &backup;
    std::array<uint64_t, 127> recentPages = {};
  };

  explicit Backup(const Memory &memory) : memory(memory) {}

  /// Undoes every write since the backup was made.
  void restore() const;

private:
  static constexpr uint64_t pageBytes = 4096;
  using Bytes = std::array<std::byte, pageBytes>;
  struct Page {
    std::byte *storage = nullptr;
    std::unique_ptr<Bytes> copy; ///< Null for a page that was untouched.
  };

  void keepPage(uint64_t number);

  const Memory &memory;
  std::mutex mutex;
  std::unordered_map<uint64_t, Page> pages;
};

} // namespace ingot::sim
