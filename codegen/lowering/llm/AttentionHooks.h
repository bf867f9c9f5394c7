// Lowers an attention's mask and score changes to the scalar regions of its kernel.
#pragma once

#include "codegen/lowering/llm/LlmProgram.h"

namespace ingot::kernel {

/// Fills the `ranges`, `visible`, `score` and `sink` regions of `lowered`.
void buildAttentionHooks(LlmKernel &kernel, llm::AttentionOp source, AttentionOp lowered);

} // namespace ingot::kernel
