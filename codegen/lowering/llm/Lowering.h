// The interfaces by which a decoder's op says how it is lowered.
#pragma once

#include "codegen/lowering/llm/TileBuilder.h"

#include "codegen/lowering/llm/Lowering.h.inc"

namespace ingot::kernel {

/// Gives the ops of the `llm` dialect their models.
void registerLoweringModels(mlir::DialectRegistry &registry);

} // namespace ingot::kernel
