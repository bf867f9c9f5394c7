// Builds the entry points of a module and the launches of their variants.
#pragma once

#include "codegen/configure/Configs.h"
#include "codegen/configure/Strips.h"

namespace ingot::kernel {

/// Erases every op that has results, if they are unused and its memory effects allow it.
void removeDeadOps(mlir::Region &region);

/// The kernels of a module, each of which is there once.
class KernelTable {
public:
  explicit KernelTable(mlir::ModuleOp module) : module(module), symbols(module) {}

  /// Takes a kernel that is in no block, and gives the module's equal one. A new one goes before
  /// `user`, under a name that no other has.
  FuncOp share(FuncOp kernel, EntryPointOp user);

  mlir::ModuleOp module;

private:
  mlir::SymbolTable symbols;
  /// By the attributes that they came with, and a hash of their ops.
  llvm::DenseMap<std::pair<mlir::Attribute, llvm::hash_code>, llvm::SmallVector<FuncOp, 1>> similar;
};

/// Adds an entry point to the end of the module.
class EntryPointBuilder {
public:
  EntryPointBuilder(KernelTable &kernels, mlir::Location location, llvm::StringRef name,
                    int64_t rank = 0);

  /// Declares a symbol as a dimension, unless it is one already.
  Dim dimension(Dim symbol);
  Dim dimension(llvm::StringRef name) { return dimension(symbolDim(op.getContext(), name)); }
  /// A tensor has a `shape`.
  mlir::Value input(llvm::StringRef name, mlir::Type type, Dim bytes, mlir::ArrayAttr shape = {});
  mlir::Value output(llvm::StringRef name, mlir::Type type, Dim bytes, mlir::ArrayAttr shape = {});
  void require(Dim condition, llvm::StringRef message, mlir::ArrayAttr shown);

  KernelTable &kernels;
  EntryPointOp op;

private:
  /// Declarations come before the variants, even those that a variant asks for.
  mlir::ImplicitLocOpBuilder declarations();
};

/// The most that a dimension is.
struct Limit {
  Dim dimension;
  int64_t most;
};

/// The work of a launch's linear layers.
struct Products {
  /// Null where there is none.
  Dim multiplyAdds;
  bool inInt8 = false;
};

/// Adds a variant to an entry point. A buffer or a size that no step has used by the time that the
/// builder ends is left out.
class ProgramBuilder {
public:
  ProgramBuilder(EntryPointBuilder &entry, llvm::StringRef name, llvm::ArrayRef<Limit> limits = {},
                 llvm::StringRef phase = {});
  ProgramBuilder(const ProgramBuilder &) = delete;
  ~ProgramBuilder();

  Dim dim(int64_t value) const { return constantDim(builder.getContext(), value); }
  /// The most that `size` is in this variant, if its limits say.
  std::optional<int64_t> most(Dim size) { return variant.atLimits(size); }
  int64_t waveSize() const { return target.getWaveSize(); }

  /// What `kernel-configure` has decided for one of an op's kernels in this variant. Fails unless
  /// that has one of these shapes.
  template <class... Shapes>
  mlir::FailureOr<ConfigAttr> configOf(mlir::Operation *op, llvm::StringRef kernel) {
    ConfigAttr config = findConfig(op, name(), kernel);
    if (config && llvm::isa<Shapes...>(config.getShape()) &&
        llvm::isa<MatVecShapeAttr, ThinShapeAttr, MatMulShapeAttr>(config.getShape()) ==
            static_cast<bool>(config.getInput()))
      return config;
    return op->emitOpError() << "has no configuration for its " << kernel << " in " << name()
                             << "; run kernel-configure first";
  }
  llvm::StringRef name() { return variant.getName(); }

  // The arguments of launches. Equal ones are the same value, but for scratch and faults.
  mlir::Value size(Dim value);
  mlir::Value view(mlir::Value buffer, mlir::Type type, Dim offset);
  mlir::Value weight(llvm::StringRef name, mlir::Type type, bool isConstant = false);
  mlir::Value table(llvm::StringRef name, mlir::DenseArrayAttr values);
  mlir::Value scratch(mlir::Type type, Dim bytes);
  mlir::Value fault(llvm::StringRef message, llvm::ArrayRef<Dim> shown);
  mlir::Value faultWord();

  void checkpoint(llvm::StringRef name, mlir::Value buffer, int64_t width);
  void transfer(Transfer kind, Dim bytes, mlir::ValueRange buffers);
  /// `KernelBuilder::launch` calls this.
  void launch(FuncOp kernel, llvm::ArrayRef<Dim> grid, mlir::ValueRange arguments,
              Products products);

  EntryPointBuilder &entry;
  TargetAttr target;
  /// i8, f16 or bf16; for a plain graph also f32.
  mlir::Type activations;

private:
  /// Builds an op unless the variant has an equal one. It has at most one operand.
  template <class Op, class... Arguments>
  mlir::Value once(Arguments... arguments);

  mlir::ImplicitLocOpBuilder builder;
  VariantOp variant;
  llvm::DenseMap<std::tuple<mlir::OperationName, mlir::Attribute, mlir::Type, mlir::Value>,
                 mlir::Value>
      built;
};

inline BufferType bufferOf(mlir::Type element) {
  return BufferType::get(element.getContext(), element);
}

} // namespace ingot::kernel
