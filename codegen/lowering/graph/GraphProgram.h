// Knows which buffer holds each tensor of a plain graph, and under which guard its kernels run.
#pragma once

#include "codegen/lowering/KernelBuilder.h"
#include "codegen/lowering/graph/Guards.h"
#include "dialects/graph/Builder.h"

namespace ingot::kernel {

using graph::elementOf, graph::rankOf, graph::shapeOf, graph::typeOf;
using graph::Function;

/// The one variant of a graph. It declares the graph's inputs and outputs.
class GraphProgram : public ProgramBuilder {
public:
  GraphProgram(EntryPointBuilder &entry, mlir::func::FuncOp function);

  /// What a linear layer or an attention on this tensor multiplies. With f32 activations that is
  /// the tensor's own type.
  mlir::Type operandType(mlir::Value tensor) const;
  /// The kernels from now on run only under this guard.
  void setGuard(const Guard &next);
  /// In a branch that is not taken, a size may be anything.
  Dim possible(Dim count) const { return guard.empty() ? count : max(count, 0); }

  /// Null unless the tensor is an input or a weight, or an earlier kernel has stored it.
  mlir::Value find(mlir::Value tensor);
  void define(mlir::Value tensor, mlir::Value buffer) { buffers[tensor] = buffer; }
  mlir::Value output(unsigned index, mlir::Value tensor);
  mlir::Value scratchFor(mlir::Value tensor);
  /// An `llm.weight` as a tiled matrix, or as dense f32.
  mlir::Value matrix(mlir::Value source, mlir::Type type);
  /// A fault whose message names the node of `op`.
  mlir::Value faultOf(mlir::Operation *op, llvm::StringRef message, llvm::ArrayRef<Dim> shown);
  /// Refuses the inputs for which `condition` is negative, in the name of the node at `location`.
  void require(mlir::Location location, Dim condition, const std::string &message,
               llvm::ArrayRef<Dim> shown);
  /// Requires that kernels can count this many things.
  void requireCountable(mlir::Location location, Dim count);
  /// Notes that a lowering has reported an error.
  void fail() { status = mlir::failure(); }
  /// Hands the graph's requirements to the entry point. Fails if one could never hold, or after
  /// `fail`.
  mlir::LogicalResult finish();

  Guard guard;
  /// Each linear layer's input as it was rounded, by the tensor and the type.
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> rounded;

private:
  mlir::func::FuncOp function;
  graph::Builder requirements;
  llvm::SmallVector<mlir::Value> inputs, outputs;
  llvm::DenseMap<mlir::Value, mlir::Value> buffers;
  mlir::LogicalResult status = mlir::success();
};

/// A kernel that ends at once unless its program's guard holds.
class GraphKernel : public KernelBuilder {
public:
  GraphKernel(GraphProgram &program, mlir::Location location, Role role, const llvm::Twine &name,
              int64_t threads);

  /// Outside its guard a size may be negative, and then no workgroup runs.
  void launchGuarded(llvm::ArrayRef<Dim> grid);

  GraphProgram &program;
};

} // namespace ingot::kernel
