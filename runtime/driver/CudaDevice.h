// The Device interface on top of the CUDA driver.
#pragma once

#include "runtime/driver/CudaApi.h"
#include "runtime/driver/Driver.h"

namespace ingot::driver::cuda {

Result<std::unique_ptr<Device>> openDevice(const Api &api, int ordinal, const DeviceInfo &info);

/// Starts the library and lists its GPUs.
Result<Driver> makeDriver(const Api &api);

} // namespace ingot::driver::cuda
