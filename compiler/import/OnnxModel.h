// Reads an ONNX file, with what the files around it say.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

/// The module has a @graph, which is not yet raised.
Result<ImportedModel> importOnnxModel(mlir::MLIRContext &context, const CompileOptions &options);

/// Raises that graph, as far as a @decoder if it has a cache.
Status raiseOnnxModel(mlir::ModuleOp module, const CompileOptions &options);

} // namespace ingot
