// Declares the `kernel` dialect.
#pragma once

#include "dialects/kernel/Emitter.h"
#include "dialects/kernel/ValueNames.h"
#include "dialects/llm/LlmDialect.h"

#include <mlir/IR/SymbolTable.h>

#include "dialects/kernel/KernelEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/kernel/KernelAttributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/KernelTypes.h.inc"

#include "dialects/kernel/KernelDialect.h.inc"

namespace ingot::kernel {

/// The rows and the columns of one matrix product.
inline constexpr int64_t matrixSize = dev::matrixSize;
inline constexpr int64_t maxThreads = 1024;
/// The experts that a token may choose: the lanes of the narrowest wave.
inline constexpr int64_t maxChoices = 32;
/// HIP's limit on a grid's y and z.
inline constexpr int64_t maxGridYZ = 65535;
/// The symbols of a grid: the first three Dimensions.
inline constexpr unsigned gridSymbols = 3;

/// The `kernel.target` of the module around `op`.
TargetAttr targetOf(mlir::Operation *op);

} // namespace ingot::kernel

#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.h.inc"

namespace ingot::kernel {

/// Whether an op of the kernel writes through a parameter.
bool isWritten(mlir::Value parameter);

/// How often a product runs for each token: once, or once for each expert that the token chooses.
int64_t productsPerToken(ProductOp product);

} // namespace ingot::kernel
