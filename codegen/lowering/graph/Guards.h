// Finds the conditions under which each op of a plain graph is needed.
#pragma once

#include "dialects/graph/GraphDialect.h"

namespace ingot::kernel {

/// Scalars of `graph.choose`, each with the value that it must have. They are in the graph's order,
/// and one may be read only if those before it hold.
using Guard = llvm::SmallVector<std::pair<mlir::Value, bool>, 0>;

llvm::DenseMap<mlir::Operation *, Guard> findGuards(mlir::Block &body);

} // namespace ingot::kernel
