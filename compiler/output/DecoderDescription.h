// Tells the runtime what it must know of a decoder: its sizes, page groups and cut points.
#pragma once

#include "artifact/Artifact_generated.h"

#include <mlir/IR/BuiltinOps.h>

namespace ingot {

/// The module's pages are planned, and its vocabulary is measured.
schema::DecoderT describeDecoder(mlir::ModuleOp module);

} // namespace ingot
