// A read-only view of a whole file.
#pragma once

#include "support/Result.h"

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace ingot {

/// Copies share one mapping, which lives as long as the last of them.
class MappedFile {
public:
  static Result<MappedFile> open(const std::filesystem::path &path);

  std::span<const std::byte> bytes() const { return {data.get(), size}; }
  std::string_view text() const { return {reinterpret_cast<const char *>(data.get()), size}; }

private:
  std::shared_ptr<const std::byte> data;
  size_t size = 0;
};

} // namespace ingot
