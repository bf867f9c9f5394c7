// Converts the scalar ops of `arith` and `math` to EmitC.
#pragma once

#include <mlir/IR/BuiltinOps.h>

namespace ingot::kernel {

/// The EmitC type of a variable. Every float is an f32, and whatever is no scalar is `auto`.
mlir::Type variableType(mlir::Type type);

/// Leaves only EmitC, or fails with the name of the op that is left. The scalar ops may be joined
/// to the others by casts to and from `variableType`.
mlir::LogicalResult lowerScalars(mlir::ModuleOp module);

} // namespace ingot::kernel
