// Applies the compile flags to a plain graph.
#pragma once

#include "compiler/import/Import.h"

namespace ingot {

bool isPlainGraph(mlir::ModuleOp module);

/// The activations that round nothing further than the graph does: "f16", "bf16" or "f32".
std::string ownActivations(mlir::ModuleOp module);

/// Refuses the flags that only a decoder has, applies the others, and adds the tokenizer that lies
/// beside the model.
Status preparePlainGraph(ImportedModel &model, const CompileOptions &options);

} // namespace ingot
