// Copies an artifact's weights to the device.
#pragma once

#include "artifact/Reader.h"
#include "runtime/engine/DeviceMemory.h"

namespace ingot {

/// Checks each weight before it is copied. A synthetic weight gets random finite values.
Status uploadWeights(artifact::Reader &artifact, driver::Device &device,
                     const DeviceMemory &memory);

} // namespace ingot
