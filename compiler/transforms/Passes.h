// Declares the passes on the `llm` dialect.
#pragma once

#include "dialects/llm/LlmDialect.h"

#include <mlir/Pass/Pass.h>

namespace ingot::llm {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/transforms/Passes.h.inc"

} // namespace ingot::llm
