// Copies an artifact's weights to the device.
#pragma once

#include "artifact/Reader.h"
#include "runtime/driver/Device.h"

namespace ingot::exec {

/// Checks each weight before it is copied. A synthetic weight gets random finite values.
Status copyWeights(artifact::Reader &artifact, driver::Device &device,
                   std::span<const driver::DeviceBuffer> buffers);

} // namespace ingot::exec
