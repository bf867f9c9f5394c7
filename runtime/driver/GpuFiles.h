// Checks the files through which ROCm reaches an AMD GPU.
#pragma once

#include <filesystem>
#include <string>

namespace ingot::driver {

/// What keeps this process from the GPUs, and what to do about it; empty if nothing does. Each line
/// starts with a newline and an indent.
std::string explainGpuFiles(const std::filesystem::path &deviceFolder = "/dev");

} // namespace ingot::driver
