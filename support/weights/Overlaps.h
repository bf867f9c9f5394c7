// Checks that no two tensors of a file claim the same bytes.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace ingot {

/// A tensor's bytes, which lie within its file.
struct TensorExtent {
  std::string_view name;
  uint64_t offset;
  uint64_t bytes;
};

/// No writer shares bytes, so an overlap means a damaged table and wrong weights. It would also let
/// a small file be any amount of work.
Status refuseOverlaps(const std::filesystem::path &file, std::vector<TensorExtent> extents);

} // namespace ingot
