// Where ingot's own files are.
#pragma once

#include "support/Result.h"

#include <filesystem>
#include <optional>

namespace ingot {

/// An environment variable's value; an empty one counts as unset.
std::optional<std::string> environmentValue(const char *name);

/// The program or the library that holds this code, after any links.
std::filesystem::path ownFile();

/// XDG_CACHE_HOME, or ~/.cache.
Result<std::filesystem::path> userCacheFolder();
/// INGOT_CACHE, or `ingot` in the user's cache folder. It may not exist yet.
Result<std::filesystem::path> cacheFolder();

/// Makes the folder and those above it, where they are missing.
Status createFolder(const std::filesystem::path &folder);

} // namespace ingot
