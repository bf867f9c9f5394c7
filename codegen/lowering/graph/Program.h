// Builds a plain graph's launch program and its kernels, and knows where each tensor lies.
#pragma once

#include "codegen/lowering/Tuning.h"
#include "codegen/lowering/graph/Guards.h"
#include "dialects/graph/Builder.h"

namespace ingot::dense {

using graph::Dim;

/// Marks a `graph.stored` that is an `llm.weight` as dense f32.
inline constexpr llvm::StringLiteral decodedAttribute = "decoded";

class Program {
public:
  /// `activations` is i8, f16, bf16 or f32.
  Program(mlir::func::FuncOp graph, const kernel::Tuning &tuning, mlir::Type activations);

  /// What a linear layer or an attention on this tensor multiplies. With f32 activations that is
  /// the tensor's own type.
  mlir::Type operandType(mlir::Value tensor) const;
  /// The kernels from now on run only under this guard.
  void setGuard(const Guard &next);

  /// Null unless the tensor is an input or a weight, or an earlier kernel has stored it.
  mlir::Value find(mlir::Value tensor);
  void define(mlir::Value tensor, mlir::Value buffer) { buffers[tensor] = buffer; }
  mlir::Value output(unsigned index, mlir::Value tensor);
  mlir::Value scratch(mlir::Type type, Dim bytes);
  mlir::Value scratchFor(mlir::Value tensor);
  mlir::Value matrix(mlir::Value weight, kernel::MatrixType type);
  /// An `llm.weight` as dense f32.
  mlir::Value decoded(mlir::Value weight);
  mlir::Value size(Dim value);
  mlir::Value faultWord();
  mlir::Value fault(mlir::Operation *op, llvm::StringRef message, llvm::ArrayRef<Dim> shown);
  /// Requires that kernels can count this many things, which belong to the op at `location`.
  void requireCountable(mlir::Location location, Dim count);

  void launch(kernel::FuncOp kernel, Dim x, Dim y, mlir::ValueRange arguments);
  /// Lets scratch buffers of equal size share a slot unless they are alive together.
  mlir::LogicalResult finish();

  const kernel::Tuning &tuning;
  graph::Builder builder;
  Guard guard;
  /// Each linear layer's input as it was rounded, by the tensor and the type.
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> rounded;

private:
  mlir::Value buffer(mlir::Type type, graph::Memory memory, int64_t index);
  /// In a branch that is not taken, a size may be anything.
  Dim possible(Dim size) const { return guard.empty() ? size : graph::max(size, 0); }

  mlir::Type activations;
  graph::ProgramOp program;
  mlir::SymbolTable symbols;
  /// Kernels by their text, so that equal ones are built once.
  llvm::StringMap<kernel::FuncOp> kernels;
  llvm::DenseMap<mlir::Value, mlir::Value> buffers;
  llvm::DenseMap<Dim, mlir::Value> sizes;
  graph::Shape scratchBytes;
  mlir::Value faults;
  mlir::LogicalResult status = mlir::success();
};

/// One kernel, together with its launch.
class Kernel : public mlir::ImplicitLocOpBuilder {
public:
  Kernel(Program &program, mlir::Location location, kernel::Role role, const llvm::Twine &name,
         int64_t threads);

  /// The parameter that receives a value of the program.
  mlir::Value parameter(mlir::Value argument);
  mlir::Value size(Dim value);
  mlir::Value integer(int64_t value) { return size(program.builder.dim(value)); }
  mlir::Value number(double value);
  /// Ends the kernel.
  void launch(Dim x, int64_t y = 1) { launch(x, program.builder.dim(y)); }
  void launch(Dim x, Dim y);

  Program &program;

private:
  kernel::FuncOp function;
  llvm::SetVector<mlir::Value> arguments;
};

} // namespace ingot::dense
