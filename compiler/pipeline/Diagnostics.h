// Turns MLIR's diagnostics into the errors of a Result.
#pragma once

#include "support/Result.h"

#include <mlir/Pass/PassManager.h>

namespace ingot {

/// Runs `work`, and fails with the errors that it reported, each behind its place in the model.
Status collectErrors(mlir::MLIRContext &context, llvm::function_ref<mlir::LogicalResult()> work);

Status runPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::PassManager &)> addPasses);

} // namespace ingot
