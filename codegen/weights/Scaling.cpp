#include "codegen/weights/Scaling.h"

#include "support/weights/NarrowFloats.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

double largestFinite(std::span<const float> values) {
  // As integers, which the compiler can compare many at a time.
  constexpr int32_t infinity = 0x7f800000;
  int32_t largest = 0;
  for (float value : values) {
    int32_t magnitude = std::bit_cast<int32_t>(value) & INT32_MAX;
    largest = std::max(largest, magnitude < infinity ? magnitude : 0);
  }
  return std::bit_cast<float>(largest);
}

/// Bounds what a kernel computes from these headers on the way to a weight, whatever the codes.
double largestFinite(const BlockLayout &layout, std::span<const BlockHeader> headers) {
  double level = layout.codebook ? 128 * layout.codebook->step
                 : layout.levels ? 128
                                 : 1 << layout.codeBits;
  double largest = 0;
  for (BlockHeader header : headers) {
    double scale = layout.hasExponentScale ? std::ldexp(1.0, header.scale - 128)
                                           : std::abs(fromF16(header.scale));
    double bias =
        std::abs(fromF16(header.bias)) * (layout.bias == BlockBias::ZeroPoint ? scale : 1);
    if (double bound = scale * level + bias; std::isfinite(bound))
      largest = std::max(largest, bound);
  }
  return std::ldexp(largest, layout.subScaleBits);
}

} // namespace

int scalingExponent(const Tensor &matrix) {
  std::vector<std::byte> bytes(matrix.rowBytes());
  std::vector<float> values(matrix.columns());
  UnpackedBlocks blocks;
  double largest = 0;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    matrix.readRow(row, bytes);
    if (isQuantized(matrix.type)) {
      unpackBlocks(matrix.type, bytes, blocks);
      largest = std::max(largest, largestFinite(layoutOf(matrix.type), blocks.headers));
    } else {
      decodeWeights(matrix.type, bytes, values);
      largest = std::max(largest, largestFinite(values));
    }
  }
  // Both the power and its inverse are normal floats.
  constexpr int widest = 126;
  return largest == 0 ? 0 : std::clamp(14 - std::ilogb(largest), -widest, widest);
}

void scaleBlocks(const BlockLayout &layout, int exponent, UnpackedBlocks &blocks) {
  auto scaled = [gain = std::ldexp(1.0F, exponent)](uint16_t half) {
    return toF16(fromF16(half) * gain);
  };
  for (BlockHeader &header : blocks.headers) {
    header.scale =
        layout.hasExponentScale ? std::max(header.scale + exponent, 0) : scaled(header.scale);
    if (layout.bias != BlockBias::ZeroPoint)
      header.bias = scaled(header.bias);
  }
}

} // namespace ingot
