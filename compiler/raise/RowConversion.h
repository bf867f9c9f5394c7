// Turns the tensors of a raised graph into the token rows of the `llm` dialect.
//
// It works on demand, for the columns that a user wants. So views leave no op behind, and a slice
// of a fused projection becomes a linear layer on some rows of its weight.
#pragma once

#include "compiler/raise/DecoderMask.h"
#include "compiler/raise/Frequencies.h"
#include "dialects/graph/Constant.h"

#include <variant>

namespace ingot::raise {

class RowConversion {
public:
  /// `prefixLm` lets the spans of a request see themselves.
  RowConversion(const Weights &weights, const graph::Constants &constants, DecoderStep &step,
                DecoderBuilder &builder, bool prefixLm)
      : weights(weights), constants(constants), step(step), builder(builder), prefixLm(prefixLm) {}

  /// All columns, as a row or as heads.
  Result<mlir::Value> rows(mlir::Value tensor);

private:
  /// An operand of a map: one number, one for each column, or rows.
  using Operand = std::variant<double, std::vector<float>, mlir::Value>;

  Result<mlir::Value> rows(mlir::Value tensor, const Columns &columns);
  Result<mlir::Value> convert(mlir::Value tensor, const Columns &columns);
  Result<mlir::Value> select(mlir::Value tensor, const Columns &columns);
  Result<mlir::Value> heads(mlir::Value tensor, const Columns &columns, int64_t size);
  Result<mlir::Value> heads(mlir::Value tensor);

  Result<mlir::Value> embedding(graph::GatherOp gather);
  Result<mlir::Value> linear(graph::LinearOp op, const Columns &columns);
  Result<mlir::Value> norm(graph::NormOp op, const Columns &columns);
  Result<mlir::Value> rope(graph::RopeOp op, const Columns &columns);
  Result<mlir::Value> map(graph::MapOp op, const Columns &columns);
  Result<Operand> operand(mlir::Value tensor, const Columns &columns);
  mlir::Value weightFor(mlir::Value rows, std::vector<float> values);
  mlir::Value joinNorm(Function function, mlir::Value rows, const std::vector<float> &values);

  // These are in ConvertAttention.cpp.
  Result<mlir::Value> attention(graph::AttentionOp op);
  Result<mlir::Value> cache(graph::AttentionOp op);
  Result<mlir::Value> newHeads(graph::AttentionOp op, mlir::Value all);
  Result<mlir::Value> sinks(graph::AttentionOp op);

  const Weights &weights;
  const graph::Constants &constants;
  DecoderStep &step;
  DecoderBuilder &builder;
  bool prefixLm;

  llvm::DenseMap<mlir::Value, std::map<Columns, mlir::Value>> converted;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Value>, mlir::Value> caches;
  std::map<std::vector<Term>, Frequencies> frequencies;
  llvm::DenseMap<
      std::tuple<llm::MaskAttr, mlir::Value, mlir::Value, mlir::Value, mlir::Value, unsigned>,
      DecoderMask>
      masks;
  /// Layer norms whose weight is all ones.
  llvm::DenseSet<mlir::Value> unweighted;
  int depth = 0;
};

} // namespace ingot::raise
