// What a driver says about one GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ingot::driver {

enum class Vendor { Amd, Nvidia };

struct DeviceInfo {
  /// The number that `--device` takes. AMD's GPUs come first, then NVIDIA's.
  int index = 0;
  Vendor vendor = Vendor::Amd;
  /// The product, such as "AMD Radeon RX 7900 XTX".
  std::string name;
  /// The target name without feature suffixes, such as "gfx90a" or "sm_90".
  std::string processor;
  std::uint64_t memoryBytes = 0;
  bool integrated = false;
  bool simulated = false;
  /// Compute units on AMD (never workgroup processors), multiprocessors on NVIDIA.
  int computeUnits = 0;
  /// The peak core clock. Absent on the simulator.
  std::optional<double> clockHertz;
  /// Peak memory bandwidth, from the reported clock and bus width. Absent on the simulator, and
  /// where those two do not determine it.
  std::optional<double> memoryBytesPerSecond;

  /// "sim:gfx1100" on the simulator, else the processor.
  std::string label() const { return simulated ? "sim:" + processor : processor; }
};

/// One line for the user, such as "device 0: AMD Radeon RX 7900 XTX (gfx1100, 24.0 GiB)".
std::string describe(const DeviceInfo &device);

} // namespace ingot::driver
