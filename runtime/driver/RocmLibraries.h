// Where ROCm installs its libraries.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::driver {

/// The names to try for a library that has HIP's version, such as "libamdhip64", best first. If the
/// environment variable is set, its value is the only one.
std::vector<std::string> rocmLibraryCandidates(std::string_view stem, const char *variable);

/// The names to try for the RCCL that goes with this HIP library, best first.
std::vector<std::string> rcclCandidates(const std::filesystem::path &hipLibrary);

} // namespace ingot::driver
