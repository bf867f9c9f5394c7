// The Device interface on top of HIP.
#pragma once

#include "runtime/driver/Driver.h"
#include "runtime/driver/HipApi.h"

namespace ingot::driver::hip {

Result<std::unique_ptr<Device>> openDevice(const Api &api, int ordinal, const DeviceInfo &info);

/// Starts the library and lists its GPUs.
Result<Driver> makeDriver(const Api &api);

} // namespace ingot::driver::hip
