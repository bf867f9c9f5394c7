// Where the IR keeps what `kernel-configure` has decided, and what that means to a lowering.
#pragma once

#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

/// Of an op that has tunable kernels: a dictionary of variants, each a dictionary of ConfigAttrs.
inline constexpr llvm::StringLiteral configsAttribute = "kernel.configs";

void setConfig(mlir::Operation *op, llvm::StringRef variant, llvm::StringRef kernel,
               ConfigAttr config);
/// Null if there is none.
ConfigAttr findConfig(mlir::Operation *op, llvm::StringRef variant, llvm::StringRef kernel);

/// What float weights are multiplied as.
mlir::Type floatActivations(mlir::Type activations);
/// Float weights are stored in the type that multiplies them.
WeightType multipliedAs(WeightType weight, mlir::Type activations);
/// What a graph's linear layer or attention on such elements multiplies. With f32 activations that
/// is their own type.
inline mlir::Type operandType(mlir::Type activations, mlir::Type element) {
  return activations.isF32() ? element : activations;
}
/// Attention multiplies no integers, and keeps the range of bf16.
inline mlir::Type attentionOperandType(mlir::Type activations, mlir::Type element) {
  return element.isBF16() ? element : floatActivations(operandType(activations, element));
}

/// The shape of a mat-vec, a thin matmul or a matmul, on a matrix of some width.
struct ProductLayout {
  /// Only `inParts` does a thin matmul have the parts of its shape.
  ProductLayout(mlir::Attribute shape, int64_t width, int64_t firstGroup = 0, bool inParts = false);

  mlir::Type type;
  /// "matvec", "thin" or "matmul".
  llvm::StringRef name;
  int64_t waves;
  /// The workgroups along the outputs.
  int64_t groups;
  /// Of one workgroup.
  int64_t tokens = 1;
  /// The most workgroups along the inputs.
  int64_t parts = 1;
};

} // namespace ingot::kernel
