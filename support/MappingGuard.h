// Turns the loss of a mapped file's bytes into an error.
//
// Reading a page that the file no longer has, or that its disk cannot give, raises SIGBUS. In a
// guarded mapping it reads zeros instead, so whoever reads one must check it before using a result.
// Any other SIGBUS goes where it went before.
#pragma once

#include "support/FileState.h"

#include <span>

namespace ingot {

/// `state` is that of the file when it was mapped.
void guardMapping(std::span<const std::byte> bytes, const std::filesystem::path &file,
                  const FileState &state);
void releaseMapping(std::span<const std::byte> bytes);

/// Fails if the mapping lost bytes, or if its file has been written to. A file that was only
/// renamed, removed or replaced keeps its bytes.
Status checkMapping(std::span<const std::byte> bytes);
/// Fails if any mapping of this process has ever lost bytes. It costs no system call.
Status checkNoBytesLost();

} // namespace ingot
