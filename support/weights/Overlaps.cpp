#include "support/weights/Overlaps.h"

#include <algorithm>
#include <tuple>

namespace ingot {

Status refuseOverlaps(const std::filesystem::path &file, std::vector<TensorExtent> extents) {
  std::erase_if(extents, [](const TensorExtent &extent) { return extent.bytes == 0; });
  std::ranges::sort(
      extents, {}, [](const TensorExtent &extent) { return std::tie(extent.offset, extent.name); });
  auto first = std::ranges::adjacent_find(extents, [](const auto &earlier, const auto &later) {
    return later.offset - earlier.offset < earlier.bytes;
  });
  if (first == extents.end())
    return {};
  const TensorExtent &second = *std::next(first);
  return fail("{} is damaged: its tensors overlap; '{}' and '{}' both have the byte at offset {}",
              file.string(), first->name, second.name, second.offset);
}

} // namespace ingot
