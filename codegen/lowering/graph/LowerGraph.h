// Lowers a plain graph.
#pragma once

#include "codegen/lowering/ProgramBuilder.h"

namespace ingot::kernel {

/// Adds the function's entry point and kernels to its module.
mlir::LogicalResult lowerGraph(KernelTable &kernels, mlir::func::FuncOp function);

} // namespace ingot::kernel
