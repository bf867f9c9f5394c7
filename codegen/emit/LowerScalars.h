// Turns the scalar ops of `arith` and `math` into EmitC.
#pragma once

#include <mlir/IR/Builders.h>

namespace ingot::kernel {

/// Calls `name<templateArguments>(operands)`. A null `result` is void.
mlir::Value emitCall(mlir::ImplicitLocOpBuilder &builder, mlir::Type result, llvm::StringRef name,
                     mlir::ValueRange operands, llvm::ArrayRef<std::string> templateArguments = {});

/// Null for an op that has no lowering.
mlir::Value lowerScalar(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                        mlir::ValueRange operands);

} // namespace ingot::kernel
