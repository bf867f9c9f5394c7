// Computes elements of tensors at compile time, on demand.
#pragma once

#include "dialects/graph/Builder.h"
#include "dialects/graph/Constant.h"

namespace ingot::graph {

/// An integer or a boolean (0 or 1) is `integer`, which may be symbolic. Otherwise it is null.
struct Scalar {
  Dim integer;
  double number = 0;
};

/// Follows fills, weights, maps, views, concatenations, gathers and small reductions. It gives up
/// on an element that takes more than a few thousand steps.
class Evaluator {
public:
  /// With `readsInputs`, the elements of a small integer input become `element(...)` symbols.
  explicit Evaluator(const Constants &constants, bool readsInputs = false)
      : constants(constants), readsInputs(readsInputs) {}

  /// `index` is in range. The tensor's sizes may be symbolic.
  std::optional<Scalar> element(mlir::Value tensor, llvm::ArrayRef<int64_t> index);
  /// In row-major order, for a tensor of constant sizes with at most `limit` elements.
  std::optional<llvm::SmallVector<Scalar>> elements(mlir::Value tensor, int64_t limit);

private:
  std::optional<Scalar> compute(mlir::Value tensor, llvm::ArrayRef<int64_t> index);
  std::optional<Scalar> computeView(mlir::Operation *op, llvm::ArrayRef<int64_t> index);
  std::optional<Scalar> computeReduction(ReduceOp reduce, llvm::ArrayRef<int64_t> index);
  std::optional<Scalar> computeScan(ScanOp scan, llvm::ArrayRef<int64_t> index);

  const Constants &constants;
  bool readsInputs;
  int depth = 0;
  int steps = 0;
};

/// The most elements of a `graph.integers`.
inline constexpr int64_t maxFoldedElements = 64;

/// `tensor` as a `graph.fill` or `graph.integers` if it is small and can be computed, and otherwise
/// itself. Floats fold only to a single element.
mlir::Value fold(Builder &builder, const Constants &constants, mlir::Value tensor);

} // namespace ingot::graph
