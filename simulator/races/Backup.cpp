// Copies each page before the first write to it. Allocations start at a page and own their last.
#include "simulator/races/Backup.h"

#include <cstring>

namespace ingot::sim {

void Backup::Keeper::keep(const Extent &extent, uint64_t base, std::span<const uint32_t> offsets,
                          uint32_t bytes) {
  if (extent.end - extent.begin <= pageBytes) {
    keepPageOf(extent.begin);
    keepPageOf(extent.end - 1);
    return;
  }
  for (uint32_t offset : offsets) {
    keepPageOf(base + offset);
    keepPageOf(base + offset + bytes - 1);
  }
}

void Backup::Keeper::keepPageOf(uint64_t address) {
  uint64_t number = address / pageBytes;
  uint64_t &recent = recentPages[number % recentPages.size()];
  if (recent != number)
    backup.keepPage(number);
  recent = number;
}

void Backup::keepPage(uint64_t number) {
  static constexpr Bytes untouched = {};
  std::lock_guard lock(mutex);
  Page &page = pages[number];
  if (page.storage)
    return;
  const Allocation &allocation = *memory.find(number * pageBytes);
  page.storage = allocation.storage + (number * pageBytes - allocation.address);
  if (std::memcmp(page.storage, untouched.data(), pageBytes) == 0)
    return;
  page.copy = std::make_unique_for_overwrite<Bytes>();
  std::memcpy(page.copy->data(), page.storage, pageBytes);
}

void Backup::restore() const {
  for (const auto &[number, page] : pages) {
    if (page.copy)
      std::memcpy(page.storage, page.copy->data(), pageBytes);
    else
      std::memset(page.storage, 0, pageBytes);
  }
}

} // namespace ingot::sim
