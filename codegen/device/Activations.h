// Rounds a row to the type that a linear layer multiplies.
#pragma once

#include "codegen/device/Strip.h"
#include "codegen/device/Weights.h"

namespace dev {

/// i8 has a scale for each block. The float types have one for the row, which keeps f16 from
/// overflowing and from becoming denormal. Scales are f32, and the row is padded with zeros to
/// whole units.
template <class T, int Width>
struct alignas(16) Activations {
  using Element = T;
  static constexpr int size = roundUp(Width, unitSize);
  T values[size];
  float scales[isSame<T, i8> ? size / blockSize : 1];
};

template <class Layout, int Width>
INGOT_INLINE void roundRow(const Tile<Layout> &tile, Activations<i8, Width> &row) {
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
    float largest =
        bitCast<float>(reduceLanes<Max, blockSize / 8>(largestMagnitudeBits(tile, run)));
    u32 column = Layout::column(run);
    if (column >= row.size)
      continue;
    storeAligned(row.values + column,
                 roundToBytes(octetOf(tile, run), 127 * reciprocal(max(largest, 1e-30f))));
    if (column % blockSize == 0)
      row.scales[column / blockSize] = largest * (1.0f / 127);
  }
}

template <class Layout, class T, int Width>
INGOT_INLINE void roundRow(const Tile<Layout> &tile, Activations<T, Width> &row) {
  float scale = 1;
  if constexpr (isSame<T, f16>) {
    int largest = 0;
    INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
      largest = max(largest, largestMagnitudeBits(tile, run));
    scale = max(bitCast<float>(reduceThreads<Max, Layout::threads>(largest)), 1e-30f) * 0x1p-15f;
  }
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    if (Layout::column(run) < row.size)
      storeAligned(row.values + Layout::column(run),
                   narrowOctet<T>(octetOf(tile, run) * reciprocal(scale)));
  if (Layout::thread() == 0)
    row.scales[0] = scale;
}

/// To global memory, for a matmul.
template <class Layout, class T>
INGOT_INLINE void storeActivations(const Tile<Layout> &tile, Activations<T, Layout::width> *rows) {
  static_assert(Layout::run == 8 && Layout::threads * 8 % unitSize == 0);
  roundRow(tile, rows[tile.layout.token]);
}

/// To LDS, for this workgroup's mat-vecs.
template <class T, class Layout>
INGOT_INLINE const Activations<T, Layout::width> *shareActivations(const Tile<Layout> &tile) {
  static_assert(Layout::run == 8 && Layout::threads * 8 % unitSize == 0);
  INGOT_SHARED Activations<T, Layout::width> row;
  roundRow(tile, row);
  barrier();
  return &row;
}

} // namespace dev
