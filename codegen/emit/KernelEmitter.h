// Writes one kernel as EmitC functions, by asking each op for its device code.
#pragma once

#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/StringSet.h>

namespace ingot::kernel {

/// Puts an `emitc.file` before the kernel, as Passes.td describes it, but with the scalar ops left
/// for `lowerScalars`. `functionNames` has the names that are taken, and gains the hooks'.
mlir::LogicalResult emitKernel(FuncOp kernel, llvm::StringSet<> &functionNames);

} // namespace ingot::kernel
