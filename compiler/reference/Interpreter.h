// The executable meaning of the `llm` dialect, and the oracle for its passes.
#pragma once

#include "compiler/reference/Request.h"
#include "dialects/llm/LlmDialect.h"
#include "support/weights/Tensor.h"

namespace ingot::reference {

/// Evaluates `@decoder` of a verified module, in f32 or wider, on dequantized weights. `weights`
/// holds each of the module's, with the shape and type that the module declares.
Result<Response> interpret(mlir::ModuleOp module, const Weights &weights, const Request &request);

} // namespace ingot::reference
