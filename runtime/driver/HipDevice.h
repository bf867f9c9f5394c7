// The Device interface on top of HIP.
#pragma once

#include "runtime/driver/Device.h"
#include "runtime/driver/HipApi.h"

namespace ingot::driver::hip {

Result<std::unique_ptr<Device>> openDevice(const Api &api, int ordinal, const DeviceInfo &info);

} // namespace ingot::driver::hip
