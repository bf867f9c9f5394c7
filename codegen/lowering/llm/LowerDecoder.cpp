#include "codegen/lowering/llm/LowerDecoder.h"

#include "codegen/configure/Variants.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/Lowering.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

SmallVector<Limit> limitsOf(const Variant &variant, const DecoderEntryPoint &step) {
  if (!variant.mostTokens)
    return {};
  int64_t most = *variant.mostTokens;
  if (!variant.isDecode)
    return {{step.tokens, most}, {step.outputs, most}};
  return {{step.sequenceTokens, 1}, {step.tokens, most}, {step.outputs, most}};
}

LogicalResult refuseLowering(Operation &op) { return op.emitOpError("has no lowering to kernels"); }

LogicalResult lowerFusion(LlmProgram &program, llm::FusionOp fusion) {
  Operation *core = fusion.getCore();
  for (Operation &op : fusion.getBody()->without_terminator()) {
    if (!isa<CoreLoweringInterface, RowLoweringInterface>(op) &&
        !(core && op.hasTrait<llm::PartOfCore>()))
      return refuseLowering(op);
    if (auto stateful = dyn_cast<llm::StatefulOpInterface>(op);
        stateful && !stateful.getPlacementAttr())
      return op.emitOpError("has no place in a slot; run llm-plan-state first");
  }
  if (core)
    return cast<CoreLoweringInterface>(core).lowerFusion(program, fusion);
  lowerRows(program, fusion);
  return success();
}

LogicalResult lowerOp(LlmProgram &program, Operation &op) {
  if (auto fusion = dyn_cast<llm::FusionOp>(op))
    return lowerFusion(program, fusion);
  if (auto unfused = dyn_cast<UnfusedLoweringInterface>(op))
    return unfused.lower(program);
  if (llm::isDecoderOp(&op) && !op.hasTrait<llm::Unfused>())
    return op.emitOpError("is in no fusion; run llm-fuse first");
  return refuseLowering(op);
}

} // namespace

LogicalResult lowerDecoder(KernelTable &kernels, func::FuncOp function, int64_t rank) {
  Result<const Target *> target = findTarget(targetOf(function).getName());
  if (!target)
    return emitError(function.getLoc(), target.error().message);
  DecoderEntryPoint entry(kernels, function, rank);
  for (const Variant &variant : variantsOf(function, **target)) {
    LlmProgram program(entry, variant.name, limitsOf(variant, entry),
                       variant.isDecode ? "decode" : "prefill");
    reserveShares(program, function);
    for (Operation &op : function.front().without_terminator())
      if (failed(lowerOp(program, op)))
        return failure();
  }
  return success();
}

} // namespace ingot::kernel
