// Replaces a fused decoder or a plain graph by kernels and entry points, for one target.
#include "codegen/lowering/Passes.h"
#include "codegen/lowering/graph/LowerGraph.h"
#include "codegen/lowering/llm/LowerDecoder.h"
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_SELECTKERNELS
#include "codegen/lowering/Passes.h.inc"

namespace {

struct SelectKernels : impl::SelectKernelsBase<SelectKernels> {
  using Base::Base;

  LogicalResult select(ModuleOp module) {
    Builder builder(module);
    Result<const Target *> found = findTarget(target);
    if (!found)
      return emitError(module.getLoc(), found.error().message);
    func::FuncOp plainGraph = graph::findGraph(module);
    Type element = llvm::StringSwitch<Type>(activations)
                       .Case("int8", builder.getI8Type())
                       .Case("f16", builder.getF16Type())
                       .Case("bf16", builder.getBF16Type())
                       .Case("f32", plainGraph ? builder.getF32Type() : Type())
                       .Default({});
    if (!element)
      return emitError(module.getLoc()) << "unknown activation type '" << activations << "'";
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    if (functions.empty())
      return emitError(module.getLoc(), "the module has no @decoder and no @graph");

    const Target &gpu = **found;
    module->setAttr(KernelDialect::TargetAttrHelper::getNameStr(),
                    builder.getAttr<TargetAttr>(gpu.name, gpu.family.waveSize,
                                                gpu.family.ldsBytesPerWorkgroup));
    auto isLean = [&](Role role) { return llvm::is_contained(lean, stringifyRole(role)); };
    Selection selection = {
        .tuning = {&getContext(), gpu, isLean(Role::Attention), isLean(Role::Linear), byteScores},
        .activations = element,
        .lean = {lean.begin(), lean.end()}};
    KernelTable kernels(module);
    for (auto [rank, function] : llvm::enumerate(functions))
      if (failed(function == plainGraph ? lowerGraph(selection, kernels, function)
                                        : lowerDecoder(selection, kernels, function, rank)))
        return failure();
    for (func::FuncOp function : functions)
      function.erase();
    return success();
  }

  void runOnOperation() override {
    if (failed(select(getOperation())))
      signalPassFailure();
  }
};

} // namespace

} // namespace ingot::kernel
