// Lowers a fused decoder, or one rank of it.
#pragma once

#include "codegen/lowering/ProgramBuilder.h"

namespace ingot::kernel {

/// Adds the function's entry point and kernels to its module.
mlir::LogicalResult lowerDecoder(KernelTable &kernels, mlir::func::FuncOp function);

} // namespace ingot::kernel
