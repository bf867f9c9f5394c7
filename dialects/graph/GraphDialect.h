// Declares the `graph` dialect.
#pragma once

#include "dialects/llm/LlmDialect.h"
#include "dialects/size/Dim.h"

#include "dialects/graph/GraphDialect.h.inc"
#include "dialects/graph/GraphEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace ingot::graph {

inline constexpr llvm::StringLiteral functionName = "graph";
/// The attribute that names each argument and result.
inline constexpr llvm::StringLiteral nameAttribute = "graph.name";
inline constexpr int64_t maxRank = 16;

/// The module's `@graph`, or null.
mlir::func::FuncOp findGraph(mlir::ModuleOp module);
llvm::StringRef inputName(mlir::BlockArgument input);

inline TensorType typeOf(mlir::Value tensor) { return llvm::cast<TensorType>(tensor.getType()); }
inline llvm::ArrayRef<Dim> shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline mlir::Type elementOf(mlir::Value tensor) { return typeOf(tensor).getElement(); }
inline int64_t rankOf(mlir::Value tensor) { return typeOf(tensor).getRank(); }

unsigned operandCount(Function function);
bool isComparison(Function function);
/// Whether the function is defined on operands of this type.
bool accepts(Function function, mlir::Type element);

/// The value of a `graph.fill` of floats or of a constant integer.
std::optional<double> filledNumber(mlir::Value tensor);
/// The value of a `graph.fill` of integers or booleans, or null.
Dim filledDim(mlir::Value tensor);

/// The name of the node that an op comes from, for messages.
std::string describe(mlir::Location location);

} // namespace ingot::graph
