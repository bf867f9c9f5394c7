// Names the tensor that says which input each column of a matrix multiplies.
//
// Sorting a GPTQ matrix's columns by their group leaves such a tensor beside it: a vector of f32
// indices, in which an input may repeat. Most matrices have none, and column k multiplies input k.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

inline constexpr std::string_view inputOrderSuffix = ".input_order";

/// "blk.0.attn_q.input_order" for "blk.0.attn_q.weight".
inline std::string inputOrderName(std::string_view matrix) {
  return std::string(matrix.substr(0, matrix.rfind('.'))).append(inputOrderSuffix);
}

} // namespace ingot
