// Moves the column orders of act-order matrices into other weights, so that they cost no launch.
#pragma once

#include "support/weights/Tensor.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

/// Moves each `llm.gather_columns` up through the elementwise ops and norms that feed it. It ends
/// in the rows of the linear layers before them, or as a load from a value that is in memory
/// anyway. The reordered weights are added to `weights`, which is why this is no MLIR pass.
/// Equal gathers should have been merged first.
void foldGathers(mlir::ModuleOp module, Weights &weights);

} // namespace ingot
