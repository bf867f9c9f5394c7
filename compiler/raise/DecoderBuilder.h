// Builds the ops and weights of a @decoder that is made from a graph.
#pragma once

#include "dialects/graph/GraphDialect.h"
#include "dialects/llm/Scalar.h"
#include "support/weights/Tensor.h"

namespace ingot::raise {

/// The most elements of a table that is computed for each position.
inline constexpr int64_t maxTableElements = int64_t{1} << 26;

class DecoderBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Appends to the function, whose argument is the batch.
  explicit DecoderBuilder(mlir::func::FuncOp decoder);

  /// A matrix of the model. Equal names are one weight.
  mlir::Value matrix(const std::string &name, const Tensor &tensor);
  /// Computed values, which are named after the current node.
  mlir::Value table(std::vector<int64_t> shape, std::vector<float> values);
  /// For each token, the row of `values` at its position.
  mlir::Value rowsByPosition(int64_t width, std::vector<float> values);

  mlir::RankedTensorType rowsOf(llvm::ArrayRef<int64_t> rowShape);
  mlir::Value reshape(mlir::Value rows, llvm::ArrayRef<int64_t> rowShape);

  mlir::Value batch;
  Weights matrices;
  Weights tables;

private:
  mlir::Value refer(const std::string &name, const Tensor &tensor);
};

/// `function` on f32, where a boolean is 0 or 1. Nothing if `llm.elementwise` lacks it.
std::optional<Scalar> applyFunction(graph::Function function, llvm::ArrayRef<Scalar> operands);

} // namespace ingot::raise
