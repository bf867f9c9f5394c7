// What every lowering for one target is told.
#pragma once

#include "codegen/lowering/Tuning.h"

namespace ingot::kernel {

struct Selection {
  Tuning tuning;
  /// i8, f16 or bf16; for a plain graph also f32.
  mlir::Type activations;
  /// Roles, and the `tuningKey`s of single linear kernels, whose tiles shrink.
  llvm::SmallVector<std::string> lean;

  /// What float weights are multiplied as.
  mlir::Type floatActivations() const {
    return activations.isInteger() ? mlir::Float16Type::get(tuning.context) : activations;
  }
};

} // namespace ingot::kernel
