// Rounds a linear layer's input in the kernel that computes it.
//
// An RMS norm between the two is split: the earlier kernel multiplies by its weight and notes the
// squares, and the later one divides its products by their root.
#pragma once

#include "codegen/lowering/llm/LlmProgram.h"

namespace ingot::kernel {

/// Stores a fusion's result, rounded for the linear layers that are configured so, and as it is
/// unless they are all that read it.
void storeResult(LlmKernel &kernel, mlir::Value layout, mlir::Value tile, mlir::Value result);

} // namespace ingot::kernel
