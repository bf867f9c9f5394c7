// Replaces a fused decoder by kernels and launch programs for one target.
#include "codegen/lowering/Kernels.h"
#include "codegen/lowering/Passes.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_SELECTKERNELS
#include "codegen/lowering/Passes.h.inc"

namespace {

struct Variant {
  StringRef name;
  SmallVector<std::pair<Dimension, int64_t>> limits;
};

/// In the order in which the runtime tries them. In the last of each phase, a row's result does not
/// depend on the other rows.
SmallVector<Variant> variants() {
  return {
      {"decode", {{Dimension::SequenceTokens, 1}, {Dimension::Tokens, 1}, {Dimension::Outputs, 1}}},
      {"decode_batch",
       {{Dimension::SequenceTokens, 1},
        {Dimension::Tokens, maxThinRows},
        {Dimension::Outputs, maxThinRows}}},
      {"prefill_short", {{Dimension::Tokens, maxThinRows}}},
      {"prefill", {}}};
}

LogicalResult lowerOp(ProgramBuilder &program, Operation &op) {
  if (auto checkpoint = dyn_cast<llm::CheckpointOp>(op)) {
    program.checkpoint(checkpoint);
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

LogicalResult buildProgram(Selection &selection, func::FuncOp decoder, const Variant &variant) {
  OpBuilder builder(decoder);
  NamedAttrList limits;
  for (auto [dimension, limit] : variant.limits)
    limits.append(stringifyDimension(dimension), builder.getI64IntegerAttr(limit));
  auto program =
      ProgramOp::create(builder, decoder.getLoc(), programPrefix(decoder) + variant.name.str(),
                        limits.getDictionary(builder.getContext()), IntegerAttr());
  program.getRegion().emplaceBlock();

  ProgramBuilder steps(selection, program, decoder.front().getTerminator()->getOperands());
  reserveShares(steps, decoder);
  return success(
      llvm::all_of(decoder.front(), [&](Operation &op) { return succeeded(lowerOp(steps, op)); }));
}

struct SelectKernels : impl::SelectKernelsBase<SelectKernels> {
  using Base::Base;

  LogicalResult select(ModuleOp module) {
    Builder builder(module);
    Result<const Target *> found = findTarget(target);
    if (!found)
      return emitError(module.getLoc(), found.error().message);
    Type element = llvm::StringSwitch<Type>(activations)
                       .Case("int8", builder.getI8Type())
                       .Case("f16", builder.getF16Type())
                       .Case("bf16", builder.getBF16Type())
                       .Default({});
    if (!element)
      return emitError(module.getLoc()) << "unknown activation type '" << activations << "'";
    auto ranks = llvm::to_vector(module.getOps<func::FuncOp>());
    if (ranks.empty())
      return emitError(module.getLoc(), "the module has no @decoder");

    const Target &gpu = **found;
    module->setAttr(KernelDialect::TargetAttrHelper::getNameStr(),
                    builder.getAttr<TargetAttr>(gpu.name, gpu.family.waveSize,
                                                gpu.family.ldsBytesPerWorkgroup));
    auto isLean = [&](Role role) { return llvm::is_contained(lean, stringifyRole(role)); };
    Selection selection = {
        .tuning = {&getContext(), gpu, isLean(Role::Attention), isLean(Role::Linear), byteScores},
        .activations = element,
        .symbols = SymbolTable(module),
        .lean = {lean.begin(), lean.end()}};
    for (func::FuncOp rank : ranks) {
      for (const Variant &variant : variants())
        if (failed(buildProgram(selection, rank, variant)))
          return failure();
      selection.symbols.erase(rank);
    }
    return success();
  }

  void runOnOperation() override {
    if (failed(select(getOperation())))
      signalPassFailure();
  }
};

} // namespace

std::string programPrefix(func::FuncOp rank) {
  return rank.getName() == llm::decoderName ? "" : rank.getName().str() + ".";
}

} // namespace ingot::kernel
