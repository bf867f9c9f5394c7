// Describes a plain graph's launch program in the artifact's terms.
#pragma once

#include "compiler/pipeline/WeightTable.h"

namespace ingot {

/// The entry point for one target's `graph.program`.
Result<schema::EntryPointT> describePlainGraph(mlir::ModuleOp source,
                                               const graph::Constants &constants,
                                               mlir::ModuleOp kernels, WeightTable &weights);

} // namespace ingot
