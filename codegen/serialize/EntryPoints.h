// Writes the planned entry points of the `kernel` dialect as the data that the runtime executes.
#pragma once

#include "codegen/serialize/WeightTable.h"

namespace ingot {

/// Adds each entry point of `module` to its rank of `target`, whose list of kernels has those of
/// the module, in their order, from `firstKernel` on.
Status serializeEntryPoints(mlir::ModuleOp module, size_t firstKernel, WeightTable &weights,
                            schema::TargetT &target);

} // namespace ingot
