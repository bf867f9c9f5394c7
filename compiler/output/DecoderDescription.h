// Tells the runtime what it must know of a decoder: its sizes, page groups and cut points.
#pragma once

#include "artifact/Artifact_generated.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

/// The module's pages are planned.
schema::DecoderT describeDecoder(mlir::ModuleOp module);

/// What the ops within `rank` hold of pages and states. It has no entry points yet.
schema::RankT describeRank(mlir::Operation *rank, size_t groups);

} // namespace ingot
