// Declares the pass that chooses kernels' shapes.
#pragma once

#include "dialects/kernel/KernelDialect.h"

#include <mlir/Pass/Pass.h>

namespace ingot::kernel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/configure/Passes.h.inc"

} // namespace ingot::kernel
