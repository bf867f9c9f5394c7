// Lowers a plain graph.
#pragma once

#include "codegen/lowering/ProgramBuilder.h"
#include "codegen/lowering/Selection.h"

namespace ingot::kernel {

/// Adds the function's entry point and kernels to its module.
mlir::LogicalResult lowerGraph(const Selection &selection, KernelTable &kernels,
                               mlir::func::FuncOp function);

} // namespace ingot::kernel
