// Declares the `toy` dialect.
#pragma once

#include "dialects/kernel/KernelDialect.h"
#include "dialects/llm/LlmDialect.h"

#include "tests/toy_op/ToyDialect.h.inc"
#define GET_OP_CLASSES
#include "tests/toy_op/ToyOps.h.inc"

namespace ingot::toy {

/// Says how `toy.running_sum` is split, interpreted and lowered.
void attachModels(mlir::MLIRContext &context);

} // namespace ingot::toy
