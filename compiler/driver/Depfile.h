// The rule of `--depfile`.
#pragma once

#include "support/Result.h"

#include <filesystem>
#include <vector>

namespace ingot {

/// In Make's syntax.
Result<std::string> makeRule(const std::filesystem::path &output,
                             const std::vector<std::filesystem::path> &inputs);

} // namespace ingot
