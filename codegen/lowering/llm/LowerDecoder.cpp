#include "codegen/lowering/llm/LowerDecoder.h"

#include "codegen/configure/Variants.h"
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/Lowering.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

LogicalResult refuseLowering(Operation &op) { return op.emitOpError("has no lowering to kernels"); }

LogicalResult lowerFusion(LlmProgram &program, llm::FusionOp fusion) {
  Operation *core = fusion.getCore();
  for (Operation &op : fusion.getBody()->without_terminator()) {
    if (!isa<CoreLoweringInterface, RowLoweringInterface>(op) &&
        !(core && op.hasTrait<llm::PartOfCore>()) && !isa<llm::AppendOp>(op))
      return refuseLowering(op);
    if (auto stateful = dyn_cast<llm::StatefulOpInterface>(op);
        stateful && !stateful.getPlacementAttr())
      return op.emitOpError("has no place in a slot; run llm-plan-state first");
  }
  if (core)
    return cast<CoreLoweringInterface>(core).lowerFusion(program, fusion);
  (fusion.getOps<llm::AppendOp>().empty() ? lowerRows : lowerAppend)(program, fusion);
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

LogicalResult lowerDecoder(KernelTable &kernels, func::FuncOp function) {
  Result<const Target *> target = findTarget(targetOf(function).getName());
  if (!target)
    return emitError(function.getLoc(), target.error().message);
  DecoderEntryPoint entry(kernels, function);
  bool hasRounds = false;
  for (const Variant &variant : variantsOf(function, **target)) {
    LlmProgram program(entry, variant);
    hasRounds |= program.isRound();
    reserveShares(program, function);
    for (Operation &op : function.front().without_terminator())
      if (failed(lowerOp(program, op)))
        return failure();
  }
  if (hasRounds && function.getName() != llm::drafterName)
    addDeltaCommit(kernels, function);
  return success();
}

} // namespace ingot::kernel
