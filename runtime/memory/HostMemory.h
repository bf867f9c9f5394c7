// Reads how much of the host's memory an integrated GPU may take, from Linux's files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ingot {

/// What this process can take without swapping or passing the limit of a control group. Empty if
/// the files under `root` do not say.
std::optional<uint64_t> availableHostBytes(const std::filesystem::path &root = "/");

/// Whether an integrated GPU with this much memory has it from the firmware, which hides it from
/// the host. Otherwise it borrows the host's.
bool isCarveOut(uint64_t gpuBytes, const std::filesystem::path &root = "/");

} // namespace ingot
