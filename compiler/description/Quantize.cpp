#include "compiler/description/Quantize.h"

#include "support/weights/Blocks.h"

#include <algorithm>
#include <cmath>

namespace ingot {

/// Whether f16 would keep fewer than 7 bits of the blocks' scales, by a sample of the rows.
static bool isTooSmall(const Tensor &matrix, WeightType type) {
  if (!isQuantized(type))
    return false;
  constexpr int64_t mostRows = 32;
  int64_t rows = std::min(matrix.rows(), mostRows);
  float largest = 0;
  for (int64_t index = 0; index < rows; ++index)
    for (float weight : matrix.decodeRow(matrix.rows() / rows * index))
      largest = std::max(largest, std::abs(weight));
  return largest > 0 && largest < std::ldexp(0x1p-18F, layoutOf(type).codeBits - 1);
}

Status quantize(Weights &weights, WeightType type) {
  if (!isEncodable(type))
    return fail("cannot quantize to {}; choose q8_0, q4_0, f16, bf16 or f32", nameOf(type));
  bool anyHasType = false;
  for (auto &[name, tensor] : weights) {
    bool isMatrix = tensor.shape.size() >= 2 && !name.ends_with("norm.weight");
    // As in llama.cpp, positions stay exact: their table is small and is never multiplied.
    if (!isMatrix || name == "position_embd.weight")
      continue;
    // Kernels read routers and convolutions as f32, so rounding them would save nothing.
    if (name.ends_with(".ffn_gate_inp.weight") || name.ends_with(".ssm_conv1d.weight"))
      continue;
    if (!isQuantized(tensor.type) && tensor.columns() % blockWeights(type) == 0 &&
        !isTooSmall(tensor, type))
      tensor = convert(std::move(tensor), type);
    anyHasType |= tensor.type == type;
  }
  if (!anyHasType)
    return fail("cannot quantize to {}: every matrix is already quantized, or has a width that is "
                "no multiple of {}",
                nameOf(type), blockWeights(type));
  return {};
}

} // namespace ingot
