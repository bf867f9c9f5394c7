// What a launch of a linear kernel must read, as far as the artifact tells.
#pragma once

#include "runtime/decoder/DecoderProgram.h"

namespace ingot {

/// Calls `visit` with the index of each of its weights, and the bytes of it that the launch reads.
/// Tokens are taken to choose their experts at random.
void forEachWeightRead(const schema::HeaderT &header, const schema::LaunchT &launch,
                       int64_t multiplyAdds, const StepShape &shape,
                       const std::function<void(uint32_t, double)> &visit);

} // namespace ingot
