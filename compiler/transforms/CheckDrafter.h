// Checks what a module's follower and drafter share with its decoder.
#pragma once

#include "dialects/llm/LlmDialect.h"

namespace ingot::llm {

/// Above all, nothing that they write may reach the decoder's logits. A module without them may
/// have none of their ops.
mlir::LogicalResult checkDrafter(mlir::ModuleOp module);

} // namespace ingot::llm
