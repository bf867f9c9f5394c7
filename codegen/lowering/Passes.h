// Declares the passes from fused `llm` ops or a plain graph to planned launch programs.
#pragma once

#include "dialects/kernel/KernelDialect.h"

#include <mlir/Pass/Pass.h>

namespace ingot::kernel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/lowering/Passes.h.inc"

} // namespace ingot::kernel
