// Moves a matrix to the top of f16's range, where neither rounding to f16 nor a GPU that flushes
// its denormals loses a weight that is within 2^-24 of the largest.
#pragma once

#include "support/weights/Blocks.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// The power of two that brings the matrix's finite weights just below 2^15.
int scalingExponent(const Tensor &matrix);

/// Multiplies the blocks' weights by 2^`exponent`, through their headers.
void scaleBlocks(const BlockLayout &layout, int exponent, UnpackedBlocks &blocks);

} // namespace ingot
