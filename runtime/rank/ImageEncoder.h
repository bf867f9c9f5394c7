// Turns a step's images into the rows that stand for their tokens. The rows stay on the device.
#pragma once

#include "runtime/decoder/StepLayout.h"
#include "runtime/memory/DeviceMemory.h"

namespace ingot {

/// Fills the start of `memory.imageRows`, and waits. `encoder` is a call on `memory`'s buffers.
Status encodeImages(exec::Executor &executor, exec::Call &encoder,
                    const schema::ImageEncoderT &description, const DeviceMemory &memory,
                    std::span<const ImagePart> parts);

} // namespace ingot
