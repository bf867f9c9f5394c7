// Carries out what an `llm.weight` states: its conversion and its views. Rows are read on demand.
#pragma once

#include "dialects/llm/LlmDialect.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// Adds each `llm.weight` of the module under its name. Fails, at the op, if the model's data
/// cannot give what it states.
mlir::LogicalResult addDeclaredWeights(mlir::ModuleOp module, Weights &declared);

} // namespace ingot
