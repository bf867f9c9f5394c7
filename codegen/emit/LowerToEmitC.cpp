// Turns each kernel into EmitC functions that call the device library.
#include "codegen/emit/KernelEmitter.h"
#include "codegen/emit/LowerScalars.h"
#include "codegen/emit/Passes.h"

#include <mlir/Dialect/EmitC/IR/EmitC.h>

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_LOWERTOEMITC
#include "codegen/emit/Passes.h.inc"

namespace {

struct LowerToEmitC : impl::LowerToEmitCBase<LowerToEmitC> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::StringSet<> functionNames;
    for (FuncOp kernel : module.getOps<FuncOp>())
      functionNames.insert(kernel.getSymName());
    for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
      if (auto kernel = dyn_cast<FuncOp>(op); kernel && failed(emitKernel(kernel, functionNames)))
        return signalPassFailure();
      op.erase();
    }
    if (failed(lowerScalars(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::kernel
