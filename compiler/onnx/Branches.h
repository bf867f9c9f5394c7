// Imports the two branches of an `If` whose condition is known only at run time.
#pragma once

#include "compiler/onnx/Node.h"

namespace ingot::onnx {

/// `importBranch(true)` adds the ops of the first branch and gives its outputs. What the branch
/// that is not taken computes or requires cannot fail a run.
Result<Values> importBranches(Import &import, mlir::Value condition,
                              llvm::function_ref<Result<Values>(bool)> importBranch);

} // namespace ingot::onnx
