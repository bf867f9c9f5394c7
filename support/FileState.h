// Tells whether a file is still what it was.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ingot {

/// The same under all of a file's names.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;

  bool operator==(const FileIdentity &) const = default;
};

struct FileState {
  FileIdentity identity;
  bool isRegular = false;
  int64_t size = 0;
  /// In nanoseconds. Any program can set the first; only the system sets the second.
  int64_t modifiedAt = 0;
  int64_t changedAt = 0;
};

/// Follows links, and is empty if there is no such file.
std::optional<FileState> stateOf(const std::filesystem::path &file);
std::optional<FileState> stateOf(int descriptor);

/// The error for a file that was `before` when its reading began, and is now something else.
tl::unexpected<Error> failAsChanged(const std::filesystem::path &file, const FileState &before);

/// Text that changes when the file does, even if it keeps its size and is given its old time. A
/// large file is not read, unless its file system keeps no time of change that can be trusted.
std::string stampOf(const std::filesystem::path &file);

} // namespace ingot
