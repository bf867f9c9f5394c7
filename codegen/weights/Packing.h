// Writes weights in the layouts that kernels read. codegen/device/Weights.h describes the tiled
// one.
#pragma once

#include "compiler/weights/Tensor.h"
#include "support/Result.h"

namespace ingot {

using ByteSink = std::function<Status(std::span<const std::byte>)>;

int64_t tiledBytes(WeightType type, int64_t rows, int64_t columns);

/// Streams a matrix in the tiled layout of `type`. Quantized blocks are rearranged without loss;
/// floats are rounded to `type`, and one that overflows it is an error.
Status packTiled(const Tensor &matrix, WeightType type, const ByteSink &sink);

} // namespace ingot
