// Declares the pass from kernels to EmitC.
#pragma once

#include "dialects/kernel/KernelDialect.h"

#include <mlir/Pass/Pass.h>

namespace ingot::kernel {

/// Passes.td says what carries these.
inline constexpr llvm::StringLiteral roleAttribute = "ingot.role";
inline constexpr llvm::StringLiteral nameAttribute = "ingot.name";
inline constexpr llvm::StringLiteral textAttribute = "ingot.text";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/emit/Passes.h.inc"

} // namespace ingot::kernel
