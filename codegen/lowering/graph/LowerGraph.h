// The pass `graph-select-kernels`, which replaces `@graph` by kernels and a `graph.program`.
#pragma once

#include <mlir/Pass/Pass.h>

namespace ingot::dense {

/// The options are those of `kernel-select`.
std::unique_ptr<mlir::Pass> createLowerGraph(const std::string &target = "",
                                             const std::string &activations = "f16",
                                             llvm::ArrayRef<std::string> lean = {});

} // namespace ingot::dense
