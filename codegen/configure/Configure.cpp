// The pass `kernel-configure`.
#include "codegen/configure/Choice.h"
#include "codegen/configure/Chooser.h"
#include "codegen/configure/Passes.h"
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_CONFIGURE
#include "codegen/configure/Passes.h.inc"

namespace {

struct Configure : impl::ConfigureBase<Configure> {
  using Base::Base;

  LogicalResult configure(ModuleOp module) {
    Result<const Target *> found = findTarget(target);
    if (!found)
      return emitError(module.getLoc(), found.error().message);
    const Target &gpu = **found;
    func::FuncOp plainGraph = graph::findGraph(module);
    Type element = llm::activationsOf(module);
    if (element.isF32() && !plainGraph)
      return emitError(module.getLoc(), "only a plain graph can have f32 as its llm.activations");

    Tuner tuner = {&getContext(), gpu};
    llvm::StringMap<Attribute> shapes;
    for (const std::string &option : choices) {
      Result<Choice> choice = parseChoice(tuner, option);
      if (!choice)
        return emitError(module.getLoc(), choice.error().message);
      shapes[choice->problem] = choice->shape;
    }

    auto limits = TargetAttr::get(&getContext(), gpu.name, gpu.family.waveSize,
                                  gpu.family.ldsBytesPerWorkgroup);
    module->setAttr(KernelDialect::TargetAttrHelper::getNameStr(), limits);
    module.walk([](Operation *op) { op->removeAttr(configsAttribute); });
    auto chooserFor = [&](const Variant &variant) {
      return Chooser{tuner, limits, element, byteScores, shapes, variant};
    };
    if (plainGraph) {
      configureGraph(chooserFor(graphVariant), plainGraph);
      return success();
    }
    for (auto rank : module.getOps<func::FuncOp>())
      for (const Variant &variant : variantsOf(rank, gpu))
        if (failed(configureDecoder(chooserFor(variant), rank)))
          return failure();
    return success();
  }

  void runOnOperation() override {
    if (failed(configure(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::kernel
