// Rounds a linear layer's input in the kernel that computes it.
//
// Otherwise every workgroup of a mat-vec repeats the rounding, and a thin matmul waits for a launch
// of its own. An RMS norm between the two is split: the earlier kernel multiplies by its weight and
// notes the squares, and the later one divides its products by their root.
#pragma once

#include "codegen/lowering/llm/LlmProgram.h"

namespace ingot::kernel {

/// The linear layers of a fusion, with their input as a kernel of its own would round it.
ActivationsType activationsOf(const Selection &selection, llm::FusionOp fusion, bool inBlocks);

/// Stores a fusion's result, rounded for the linear layers that can take it so, and as it is unless
/// they are all that read it.
void storeResult(LlmKernel &kernel, mlir::Value layout, mlir::Value tile, mlir::Value result);

} // namespace ingot::kernel
