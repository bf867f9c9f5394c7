// A module in the `graph` dialect, with the data that it names.
#pragma once

#include "dialects/graph/Constant.h"

#include <mlir/IR/OwningOpRef.h>

namespace ingot::graph {

/// `weights` has each `llm.weight`. A float matrix that is multiplied as it is stored, N x K, has
/// the name of its constant, so a tied embedding table shows by its name.
struct GraphModel : WeightFiles {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Constants constants;
};

} // namespace ingot::graph
