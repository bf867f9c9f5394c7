// Reads the caller's memory without crashing where it is unmapped.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace ingot::sim::hip {

/// A copy of the bytes, or nothing if the host could not read them all.
std::optional<std::vector<std::byte>> readHostMemory(const void *first, std::size_t bytes);

} // namespace ingot::sim::hip
