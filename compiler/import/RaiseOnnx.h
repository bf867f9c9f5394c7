// Reads an ONNX file and raises its graph, as far as a @decoder if it has a cache.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// The module has a @decoder, or else a @graph.
Result<ImportedModel> raiseOnnx(mlir::MLIRContext &context, const CompileOptions &options);

} // namespace ingot
