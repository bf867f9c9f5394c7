// One run of a decoder's graph, seen from one of its tokens.
//
// The graph is imported for a batch of one sequence, with `sequence` new tokens after `past` old
// ones. A tensor with one axis of `sequence` then has a row for each token, and the elements of its
// other axes, in row-major order, are that row's columns.
#pragma once

#include "compiler/raise/Elements.h"

namespace ingot::raise {

inline constexpr llvm::StringLiteral tokenInput = "input_ids";
bool isPastInput(llvm::StringRef name);
/// Whether a graph with inputs of these names is a decoder: it has tokens and a cache.
bool areDecoderInputs(llvm::ArrayRef<llvm::StringRef> names);
bool hasDecoderInputs(mlir::func::FuncOp graph);

Dim pastLength(mlir::MLIRContext *context);
Dim sequenceLength(mlir::MLIRContext *context);

using Columns = std::vector<int64_t>;

/// The error for a node that keeps a graph from being a decoder.
tl::unexpected<Error> cannotConvert(mlir::Value tensor, const std::string &reason);

/// How a tensor's axes divide into tokens and columns.
struct RowLayout {
  /// With 1 for the tokens.
  llvm::SmallVector<int64_t, 4> sizes;
  size_t tokenAxis = 0;
  /// A variable along each axis, and the step's token along `tokenAxis`.
  Shape index;

  int64_t width() const;
  Columns allColumns() const;
  /// Appends the values of the variables at `column`.
  void bind(int64_t column, llvm::SmallVectorImpl<Binding> &bindings) const;
};

class DecoderStep {
public:
  DecoderStep(GraphFacts &facts, int64_t contextLength);

  /// Whether the tensor depends on the token ids or on the cache. Any other is a function of
  /// positions alone.
  bool isData(mlir::Value tensor) const { return data.contains(tensor); }
  /// Whether the op only moves elements of data.
  bool movesData(mlir::Operation *op) const;

  Result<RowLayout> layoutOf(mlir::Value tensor);
  /// The computed tensor that a view reads, and where it has the view's `columns`.
  Result<std::pair<mlir::Value, Columns>> sourceOf(mlir::Value view, const Columns &columns);
  /// Whether the first element of a tensor of integers is proved to be `expected`.
  bool startsWith(mlir::Value tensor, Dim expected);

  const int64_t contextLength;
  /// Stops at all data that is not a view.
  Elements elements;
  const Dim past;
  const Dim total;
  /// The token's position in its sequence, and its index in the step.
  const Dim position;
  const Dim token;

private:
  llvm::DenseSet<mlir::Value> data;
  llvm::DenseMap<std::pair<size_t, int64_t>, Dim> columnVariables;
};

} // namespace ingot::raise
