#include "codegen/lowering/llm/LowerDecoder.h"

#include "codegen/configure/Variants.h"
#include "codegen/lowering/llm/Kernels.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

SmallVector<Limit> limitsOf(const Variant &variant, const DecoderEntryPoint &step) {
  if (!variant.mostTokens)
    return {};
  int64_t most = *variant.mostTokens;
  if (!variant.isDecode)
    return {{step.tokens, most}};
  return {{step.sequenceTokens, 1}, {step.tokens, most}, {step.outputs, most}};
}

LogicalResult lowerOp(LlmProgram &program, Operation &op) {
  if (auto checkpoint = dyn_cast<llm::CheckpointOp>(op)) {
    Value rows = checkpoint.getInput();
    program.checkpoint(checkpoint.getName(), program.buffer(rows), llm::rowWidth(rows.getType()));
    return success();
  }
  if (auto cache = dyn_cast<llm::CacheOp>(op); cache && !cache.getPlacement())
    return op.emitOpError("has no place in a page; run llm-plan-pages first");
  if (isa<llm::WeightOp, llm::CacheOp, llm::ReshapeOp, func::ReturnOp>(op))
    return success();
  if (isa<llm::AllReduceOp, llm::AllGatherOp, llm::SendOp, llm::ReceiveOp>(op)) {
    lowerTransfer(program, op);
    return success();
  }
  auto fusion = dyn_cast<llm::FusionOp>(op);
  if (!fusion)
    return op.emitOpError("is in no fusion; run llm-fuse first");

  Operation *core = fusion.getCore();
  if (!core) {
    lowerRows(program, fusion);
    return success();
  }
  if (isa<llm::LinearOp>(core))
    return lowerLinear(program, fusion);
  if (isa<llm::AttentionOp>(core))
    return lowerAttention(program, fusion);
  if (isa<llm::ExpertsOp>(core))
    return lowerExperts(program, fusion);
  if (isa<llm::DeltaNetOp>(core))
    return lowerDeltaNet(program, fusion);
  return core->emitOpError("has no lowering to kernels");
}

} // namespace

LogicalResult lowerDecoder(KernelTable &kernels, func::FuncOp function, int64_t rank) {
  DecoderEntryPoint entry(kernels, function, rank);
  for (const Variant &variant : decoderVariants) {
    LlmProgram program(entry, variant.name, limitsOf(variant, entry),
                       variant.isDecode ? "decode" : "prefill");
    reserveShares(program, function);
    for (Operation &op : function.front())
      if (failed(lowerOp(program, op)))
        return failure();
  }
  return success();
}

} // namespace ingot::kernel
