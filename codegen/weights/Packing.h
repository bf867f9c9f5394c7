// Writes matrices in the tiled layout of codegen/device/TileGeometry.h.
#pragma once

#include "codegen/device/TileGeometry.h"
#include "support/Result.h"
#include "support/weights/Tensor.h"

namespace ingot {

using ByteSink = std::function<Status(std::span<const std::byte>)>;

/// How kernels want a matrix. TileGeometry.h says what `scaled` means.
struct Tiling {
  WeightType type;
  bool scaled = false;
};

dev::TileGeometry tileGeometry(WeightType type, int64_t columns);
int64_t tiledBytes(Tiling tiling, int64_t rows, int64_t columns);

/// Streams a matrix in the tiled layout, a tile at a time. Quantized blocks are rearranged without
/// loss; floats are rounded to the tiling's type, and one that overflows it is an error.
Status packTiled(const Tensor &matrix, Tiling tiling, const ByteSink &sink);

} // namespace ingot
