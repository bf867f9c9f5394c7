// The names that the device library has for the types of the `kernel` dialect.
#pragma once

#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

/// For a buffer of any kind, the type that its pointer points to.
std::string deviceType(mlir::Type type);

/// The EmitC type of a variable. Every float is an f32, and a tile is `auto`.
mlir::Type variableType(mlir::Type type);

/// The EmitC type of a function's parameter.
mlir::Type parameterType(mlir::Value parameter);

std::string deviceShape(AttentionOp attention);

} // namespace ingot::kernel
