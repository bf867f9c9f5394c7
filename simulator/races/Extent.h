// A range of addresses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace ingot::sim {

struct Extent {
  uint64_t begin = ~uint64_t{0};
  uint64_t end = 0;

  /// The least range around `bytes` bytes at each offset from `base`.
  [[gnu::always_inline]] static Extent around(uint64_t base, std::span<const uint32_t> offsets,
                                              uint32_t bytes) {
    uint32_t lowest = ~0U;
    uint32_t highest = 0;
    for (uint32_t offset : offsets) {
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
    }
    return {base + lowest, base + highest + bytes};
  }

  bool overlaps(const Extent &other) const { return begin < other.end && other.begin < end; }

  /// Returns whether it had to grow.
  bool include(const Extent &other) {
    if (begin <= other.begin && other.end <= end)
      return false;
    *this = {std::min(begin, other.begin), std::max(end, other.end)};
    return true;
  }
};

} // namespace ingot::sim
