// Shares a decoder out among several GPUs.
#pragma once

#include "artifact/Artifact_generated.h"
#include "compiler/pipeline/Options.h"
#include "support/weights/Tensor.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

schema::Split splitOf(const CompileOptions &options);

/// A copy of the simplified decoder with a function for each rank, its pages and states planned.
/// The parts of weights that the ranks read are added to `weights`.
Result<mlir::OwningOpRef<mlir::ModuleOp>> splitDecoder(mlir::ModuleOp decoder, Weights &weights,
                                                       const CompileOptions &options);

} // namespace ingot
