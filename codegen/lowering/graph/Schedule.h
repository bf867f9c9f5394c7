// Decides which tensors of a plain graph exist in memory. Each of them takes one kernel, and every
// other tensor is computed where it is read.
#pragma once

#include "dialects/graph/GraphDialect.h"

namespace ingot::kernel {

struct Group {
  /// What the kernel stores.
  mlir::Value root;
  /// The product, reduction or attention that `root` follows from by maps and reshapes, if any.
  mlir::Operation *anchor = nullptr;
};

/// In an order in which they can run.
std::vector<Group> schedule(mlir::func::FuncOp function);

} // namespace ingot::kernel
