#include "codegen/lowering/llm/LowerDecoder.h"

#include "codegen/lowering/llm/Kernels.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

struct Variant {
  StringRef name;
  StringRef phase;
  SmallVector<Limit> limits;
};

/// In the order in which the runtime tries them. In the last of each phase, a row's result does not
/// depend on the other rows.
SmallVector<Variant> variantsOf(const DecoderEntryPoint &step) {
  return {{"decode", "decode", {{step.sequenceTokens, 1}, {step.tokens, 1}, {step.outputs, 1}}},
          {"decode_batch",
           "decode",
           {{step.sequenceTokens, 1}, {step.tokens, maxThinRows}, {step.outputs, maxThinRows}}},
          {"prefill_short", "prefill", {{step.tokens, maxThinRows}}},
          {"prefill", "prefill", {}}};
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
  if (isa<llm::LinearOp>(core)) {
    lowerLinear(program, fusion);
    return success();
  }
  if (isa<llm::AttentionOp>(core))
    return lowerAttention(program, fusion);
  if (isa<llm::ExpertsOp>(core))
    return lowerExperts(program, fusion);
  if (isa<llm::DeltaNetOp>(core))
    return lowerDeltaNet(program, fusion);
  return core->emitOpError("has no lowering to kernels");
}

} // namespace

LogicalResult lowerDecoder(const Selection &selection, KernelTable &kernels, func::FuncOp function,
                           int64_t rank) {
  DecoderEntryPoint entry(kernels, function, rank);
  for (const Variant &variant : variantsOf(entry)) {
    LlmProgram program(selection, entry, variant.name, variant.limits, variant.phase);
    reserveShares(program, function);
    for (Operation &op : function.front())
      if (failed(lowerOp(program, op)))
        return failure();
  }
  return success();
}

} // namespace ingot::kernel
