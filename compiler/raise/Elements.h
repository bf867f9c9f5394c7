// Works out what one element of a tensor is, for an index that may be symbolic.
#pragma once

#include "compiler/raise/Terms.h"

namespace ingot::raise {

/// A constant whose last two axes have one value on the diagonals from `lowest` to `highest`
/// (column - row), and another on all others.
struct Band {
  int64_t lowest;
  int64_t highest;
  double inside;
  double outside;
};

/// A constant whose element i is `first + i * step`, in row-major order.
struct Progression {
  int64_t first;
  int64_t step;
};

/// What holds throughout a graph. Constants are recognized by reading every element, once.
class GraphFacts {
public:
  GraphFacts(mlir::func::FuncOp graph, const graph::Constants &constants);

  /// The data of a `graph.weight` or a `graph.integers`, or null.
  const graph::Constant *dataOf(mlir::Value tensor);
  std::optional<Band> bandOf(const graph::Constant &constant);
  std::optional<Progression> progressionOf(const graph::Constant &constant);
  /// The first column of a matrix that equals `column`.
  int64_t firstEqualColumn(const graph::Constant &matrix, int64_t column);

  mlir::func::FuncOp graph;
  /// Conditions that the sizes of every accepted input meet.
  llvm::SetVector<Dim> requirements;

private:
  const graph::Constants &constants;
  std::map<std::pair<const void *, const void *>, graph::Constant> literals;
  llvm::DenseMap<const graph::Constant *, std::optional<Band>> bands;
  llvm::DenseMap<const graph::Constant *, std::optional<Progression>> progressions;
  llvm::DenseMap<std::pair<const graph::Constant *, int64_t>, int64_t> equalColumns;
};

/// Looks through views, maps and gathers. Conversions between floats are dropped unless they round
/// a constant. It remembers what it found, so it must not outlive a change to the ops it has seen.
class Elements : public Terms {
public:
  explicit Elements(GraphFacts &facts);

  Dim dim(int64_t value) const { return constantDim(context, value); }
  /// Any index below `size`, which from now on is taken not to be 0.
  Dim variable(Dim size);
  Shape variables(llvm::ArrayRef<Dim> shape);
  bool isVariable(Dim symbol) const { return variableSet.contains(symbol); }
  bool hasVariable(Dim expression) const;

  /// Makes the elements of `tensor` opaque. Call it before `at`.
  void stopAt(mlir::Value tensor) { stops.insert(tensor); }
  Term at(mlir::Value tensor, llvm::ArrayRef<Dim> index);

private:
  Term compute(mlir::Value tensor, llvm::ArrayRef<Dim> index);
  Term ofMap(graph::MapOp map, llvm::ArrayRef<Dim> index);
  Term ofReshape(graph::ReshapeOp reshape, llvm::ArrayRef<Dim> index);
  Term ofConcat(graph::ConcatOp concat, llvm::ArrayRef<Dim> index);
  Term ofGather(graph::GatherOp gather, llvm::ArrayRef<Dim> index);
  Term ofReduction(graph::ReduceOp reduce, llvm::ArrayRef<Dim> index);
  Term ofOuterProduct(graph::MatMulOp product, llvm::ArrayRef<Dim> index);
  Term ofConstant(mlir::Value tensor, const graph::Constant &data, llvm::ArrayRef<Dim> index);
  Dim quotientOf(Dim offset, Dim size);

  GraphFacts &facts;
  llvm::DenseSet<mlir::Value> stops;
  llvm::DenseSet<Dim> variableSet;
  /// By the opaque element that they explain.
  llvm::DenseMap<Term, Term> known;
  llvm::DenseMap<std::pair<Term, Dim>, Dim> gatheredRows;
  int depth = 0;
};

/// The value that every element of a tensor of floats is proved to have.
std::optional<double> uniformValue(GraphFacts &facts, mlir::Value tensor);

} // namespace ingot::raise
