// Keeps queries, keys and values that come from small weights out of f16's denormals.
#pragma once

#include "support/weights/Tensor.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

/// Estimates the size of each attention's operands from the weights that make them. Small values
/// are multiplied by a power of two, and the attention's result is divided by it. Small queries or
/// keys trade such a factor with each other. Ordinary layers stay as they are. This reads weights,
/// and so is no MLIR pass.
void liftSmallHeads(mlir::ModuleOp module, const Weights &weights);

} // namespace ingot
