// A vendor's loaded library with the GPUs that it found.
#pragma once

#include "runtime/driver/Device.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ingot::driver {

struct Driver {
  /// The library and its version, with any warning on further lines.
  std::string description;
  std::vector<DeviceInfo> devices;
  /// Opens the GPU at position `ordinal` in `devices`.
  std::function<Result<std::unique_ptr<Device>>(int ordinal, const DeviceInfo &info)> open;
};

/// These hide and renumber devices.
inline constexpr std::array visibilityVariables = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                   "CUDA_VISIBLE_DEVICES"};

/// Bytes a second over a bus that moves data on both clock edges.
inline double doubleDataRateBandwidth(int clockKilohertz, int busBits) {
  return 2.0 * clockKilohertz * 1e3 * busBits / 8;
}

Result<Driver> loadHipDriver();
Result<Driver> loadCudaDriver();

/// The GPUs of several drivers under one numbering.
struct Machine {
  std::vector<Driver> drivers;
  std::vector<DeviceInfo> devices;
  std::vector<std::string> notes;

  /// Adds a driver's GPUs, or a note of why it has none.
  void add(const char *title, Result<Driver> driver);
  Result<std::unique_ptr<Device>> open(int index) const;
};

/// Loads every vendor's driver.
Machine findRealMachine();
/// Loads the simulator with the given GPUs, or with those of INGOT_SIM_DEVICES if none are given.
Result<Machine> findSimulatedMachine(const std::string &devices);

} // namespace ingot::driver
