// Keeps the artifacts of models in the user's cache.
#pragma once

#include "support/Result.h"

#include <filesystem>
#include <span>

namespace ingot {

/// A file whose name changes when an input or the compiler does. Its folder, which is created, is
/// that of `request`.
Result<std::filesystem::path> cachedArtifactPath(std::span<const std::filesystem::path> inputs,
                                                 std::string_view request);

/// Whether the artifact has the bytes that were admitted. Its weights are read only if the file's
/// state has changed, since loading will read them again.
bool isIntact(const std::filesystem::path &artifact);

/// Notes the state of an artifact that was just written, and removes those that it replaces.
void admitArtifact(const std::filesystem::path &artifact);

} // namespace ingot
