// The Device interface on top of the CUDA driver.
#pragma once

#include "runtime/driver/CudaApi.h"
#include "runtime/driver/Device.h"

namespace ingot::driver::cuda {

Result<std::unique_ptr<Device>> openDevice(const Api &api, int ordinal, const DeviceInfo &info);

} // namespace ingot::driver::cuda
