// Replaces a fused decoder or a plain graph by kernels and entry points, for one target.
#include "codegen/lowering/Passes.h"
#include "codegen/lowering/graph/LowerGraph.h"
#include "codegen/lowering/llm/LowerDecoder.h"
#include "codegen/lowering/llm/Lowering.h"
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_SELECTKERNELS
#include "codegen/lowering/Passes.h.inc"

namespace {

struct SelectKernels : impl::SelectKernelsBase<SelectKernels> {
  LogicalResult select(ModuleOp module) {
    if (!targetOf(module))
      return emitError(module.getLoc(), "the module has no target; run kernel-configure first");
    func::FuncOp plainGraph = graph::findGraph(module);
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    if (functions.empty())
      return emitError(module.getLoc(), "the module has no @decoder and no @graph");

    KernelTable kernels(module);
    for (func::FuncOp function : functions)
      if (failed(function == plainGraph ? lowerGraph(kernels, function)
                                        : lowerDecoder(kernels, function)))
        return failure();
    for (func::FuncOp function : functions)
      function.erase();
    return success();
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerLoweringModels(registry);
  }

  void runOnOperation() override {
    if (failed(select(getOperation())))
      signalPassFailure();
  }
};

} // namespace

} // namespace ingot::kernel
