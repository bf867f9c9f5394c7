// Brings what passes report to the user: errors as a Result's, the rest on stderr.
#pragma once

#include "support/Result.h"

#include <mlir/Pass/PassManager.h>

namespace ingot {

/// Runs `work`, and fails with the errors that it reported, each behind its place in the model.
Status collectErrors(mlir::MLIRContext &context, llvm::function_ref<mlir::LogicalResult()> work);

Status runPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::PassManager &)> addPasses);

/// From now on, every pass manager of the context prints the IR after each pass, under its name.
void printIrAfterAll(mlir::MLIRContext &context);

} // namespace ingot
