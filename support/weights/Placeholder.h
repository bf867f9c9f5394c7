// Recognizes what a failed download leaves in place of a model's file.
#pragma once

#include "support/MappedFile.h"

namespace ingot {

/// Maps a file, unless it is empty, a Git LFS pointer or a web page.
Result<MappedFile> openDownloaded(const std::filesystem::path &path);

} // namespace ingot
