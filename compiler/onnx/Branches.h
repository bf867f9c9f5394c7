// Imports the two branches of an `If` whose condition is known only at run time.
#pragma once

#include "compiler/onnx/Node.h"

namespace ingot::onnx {

struct BranchBody {
  Values outputs;
  /// If not empty, there are no outputs: this says which node's operands can never fit.
  std::string misfit;
};

/// `importBranch(true)` adds the ops of the first branch and gives its outputs. What the branch
/// that is not taken computes or requires cannot fail a run.
Result<Values> importBranches(Import &import, mlir::Value condition,
                              llvm::function_ref<Result<BranchBody>(bool)> importBranch);

} // namespace ingot::onnx
