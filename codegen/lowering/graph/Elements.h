// Builds the scalar code for one element of a tensor, through every op that is not stored.
#pragma once

#include "codegen/lowering/graph/GraphProgram.h"

namespace ingot::kernel {

/// An i32 for each axis, where null is 0.
using Index = llvm::SmallVector<mlir::Value, 4>;

/// It remembers the values that it built, so each region needs a copy of its own.
class Elements {
public:
  explicit Elements(GraphKernel &kernel) : kernel(kernel) {}

  mlir::Value at(mlir::Value tensor, const Index &index);
  /// Gives a tensor's only element that will be asked for.
  void pin(mlir::Value tensor, mlir::Value scalar) { pinned[tensor] = scalar; }

  mlir::Value flatten(const Index &index, llvm::ArrayRef<Dim> shape);
  Index unflatten(mlir::Value flat, llvm::ArrayRef<Dim> shape);
  mlir::Value orZero(mlir::Value index) { return index ? index : kernel.intConstant(0); }
  mlir::Value quotient(mlir::Value index, Dim size) { return split(index, size).first; }

  /// `stored` is the type of the tensor that the result belongs to.
  mlir::Value apply(Function function, mlir::ValueRange operands, mlir::Type stored);
  /// For a result of the last operand's type, or a comparison.
  mlir::Value apply(Function function, mlir::ValueRange operands);
  mlir::Value constant(Dim value, mlir::Type stored);
  /// Reports a fault of the program unless `holds`.
  void expect(mlir::Value holds, mlir::Value fault);
  /// Fails the run if `scalar`, an element of `tensor`, is finite but too large for its f16. With
  /// `mayBeMask` it may fall to -inf, as a sum of two masks does.
  void expectInRange(mlir::Value tensor, mlir::Value scalar, bool mayBeMask = false);

  using Branch = llvm::function_ref<mlir::Value(Elements &)>;
  /// Runs only one of the branches.
  mlir::Value choose(mlir::Value condition, mlir::Type stored, Branch then, Branch otherwise);

  /// May return null.
  using Body = llvm::function_ref<mlir::Value(Elements &, mlir::ValueRange)>;
  /// Fills a region of `op` that takes `indices` i32 and then `more`.
  void hook(mlir::Operation *op, unsigned region, unsigned indices, Body body,
            mlir::TypeRange more = {});

  GraphKernel &kernel;

private:
  /// flat = outer * size + inner.
  struct Parts {
    mlir::Value outer, inner;
    Dim size;
  };

  mlir::Value merge(mlir::Value outer, mlir::Value inner, Dim size);
  std::pair<mlir::Value, mlir::Value> split(mlir::Value flat, Dim size);
  mlir::Value checked(mlir::Value index, Dim size, mlir::Value fault);
  mlir::Value below(mlir::Value index, Dim bound);
  mlir::Value shifted(mlir::Value index, Dim offset);

  mlir::Value compute(mlir::Value tensor, Index index);
  mlir::Value compute(graph::ConcatOp concat, mlir::ValueRange parts, Index index);
  mlir::Value compute(graph::GatherOp gather, Index index);
  mlir::Value compute(graph::RopeOp rope, const Index &index);
  mlir::Value compute(graph::AppendOp append, const Index &index);

  llvm::DenseMap<mlir::Value, mlir::Value> pinned;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<std::pair<Index, mlir::Value>, 1>> known;
  llvm::DenseMap<mlir::Value, Parts> origins;
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Value, Dim>, mlir::Value> merged;
  llvm::DenseMap<std::pair<mlir::Value, Dim>, std::pair<mlir::Value, mlir::Value>> divided;
};

/// The type in which a kernel holds an element: f32, i1, i32, i64 or ui64.
mlir::Type registerType(mlir::Type stored);

} // namespace ingot::kernel
