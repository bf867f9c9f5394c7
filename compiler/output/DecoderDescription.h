// Tells the runtime what it must know of a decoder: its sizes, page groups and cut points.
#pragma once

#include "compiler/pipeline/LaunchProgram.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

/// The module's pages are planned.
schema::DecoderT describeDecoder(mlir::ModuleOp module);

/// What the ops within `rank` hold.
CacheShare measureCacheShare(mlir::Operation *rank, size_t groups);

} // namespace ingot
