// Builds `graph` ops with their result types, broadcasting as NumPy does and merging views.
#pragma once

#include "dialects/graph/GraphDialect.h"

namespace ingot::graph {

/// Callers check ranks and axes. Sizes and element types that cannot fit set `error`, after which
/// the methods still return tensors of the expected rank; sizes that may not fit become
/// `graph.require` ops.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`.
  explicit Builder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Dim dim(int64_t value) const { return constantDim(getContext(), value); }
  Dim count(llvm::ArrayRef<Dim> shape) const { return product(getContext(), shape); }
  /// Each `{}` of `message` stands for the next of `shown`.
  void require(Dim condition, const std::string &message, llvm::ArrayRef<Dim> shown = {});
  /// For a `graph.require` that was erased, so that the next one is not left out as a repetition.
  void forget(Dim condition) { required.erase(condition); }

  /// `value` is rounded to `element`.
  mlir::Value fill(double value, mlir::Type element, llvm::ArrayRef<Dim> shape = {});
  mlir::Value fill(Dim value, mlir::Type element, llvm::ArrayRef<Dim> shape = {});
  /// A scalar of the element type of `tensor`.
  mlir::Value like(mlir::Value tensor, double value) { return fill(value, elementOf(tensor)); }
  /// A scalar of i64.
  mlir::Value index(Dim value) { return fill(value, getI64Type()); }
  mlir::Value integers(llvm::ArrayRef<Dim> values, TensorType type);
  mlir::Value iota(llvm::ArrayRef<Dim> shape, int64_t axis);

  mlir::Value map(Function function, llvm::ArrayRef<mlir::Value> inputs);
  mlir::Value cast(mlir::Value input, mlir::Type element);
  mlir::Value add(mlir::Value a, mlir::Value b) { return map(Function::Add, {a, b}); }
  mlir::Value sub(mlir::Value a, mlir::Value b) { return map(Function::Sub, {a, b}); }
  mlir::Value mul(mlir::Value a, mlir::Value b) { return map(Function::Mul, {a, b}); }
  mlir::Value div(mlir::Value a, mlir::Value b) { return map(Function::Div, {a, b}); }
  mlir::Value less(mlir::Value a, mlir::Value b) { return map(Function::Less, {a, b}); }
  mlir::Value where(mlir::Value condition, mlir::Value then, mlir::Value otherwise) {
    return map(Function::Select, {condition, then, otherwise});
  }
  mlir::Value choose(mlir::Value condition, mlir::Value then, mlir::Value otherwise);
  /// `holds` broadcasts to the input's shape.
  mlir::Value check(mlir::Value input, mlir::Value holds, llvm::StringRef message,
                    llvm::ArrayRef<Dim> shown = {});

  /// The shape to which both broadcast.
  Shape commonShape(llvm::ArrayRef<Dim> first, llvm::ArrayRef<Dim> second);
  /// Adds leading axes as needed.
  mlir::Value broadcast(mlir::Value input, llvm::ArrayRef<Dim> shape);
  mlir::Value reshape(mlir::Value input, llvm::ArrayRef<Dim> shape);
  /// Requires `input` to have this shape, and gives it that type. `what` names it in the error.
  mlir::Value conform(mlir::Value input, llvm::ArrayRef<Dim> shape, llvm::StringRef what);
  mlir::Value unsqueeze(mlir::Value input, int64_t axis);
  mlir::Value transpose(mlir::Value input, llvm::ArrayRef<int64_t> permutation);
  mlir::Value swapAxes(mlir::Value input, int64_t first, int64_t second);
  /// The indices must be in range. A null step is 1.
  mlir::Value slice(mlir::Value input, int64_t axis, Dim start, Dim size, Dim step = {});
  mlir::Value concat(llvm::ArrayRef<mlir::Value> inputs, int64_t axis);
  mlir::Value gather(mlir::Value input, mlir::Value indices, int64_t axis);

  mlir::Value reduce(Reduction kind, mlir::Value input, llvm::ArrayRef<int64_t> axes);
  /// Both have at least two axes; the leading ones broadcast.
  mlir::Value matmul(mlir::Value left, mlir::Value right);
  mlir::Value norm(NormKind kind, mlir::Value input, float epsilon);

  /// The first thing found wrong.
  std::optional<std::string> error;

private:
  void refuse(const std::string &message);
  TensorType tensor(llvm::ArrayRef<Dim> shape, mlir::Type element);
  void expectElement(mlir::Value value, mlir::Type element);

  llvm::DenseSet<Dim> required;
};

/// Rounds to nearest in a float type.
double roundTo(mlir::Type element, double value);
/// An element type as NumPy names it.
std::string elementName(mlir::Type element);

} // namespace ingot::graph
