// Declares the pass from kernels to EmitC.
#pragma once

#include "dialects/kernel/KernelDialect.h"

#include <mlir/Pass/Pass.h>

namespace ingot::kernel {

inline constexpr llvm::StringLiteral roleAttribute = "ingot.role";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/emit/Passes.h.inc"

} // namespace ingot::kernel
