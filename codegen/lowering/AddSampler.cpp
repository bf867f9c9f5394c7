// Adds the kernels that pick tokens from a decoder's logits, and the program that launches them.
#include "artifact/Sampling.h"
#include "codegen/device/Segment.h"
#include "codegen/lowering/Passes.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_ADDSAMPLER
#include "codegen/lowering/Passes.h.inc"

namespace {

constexpr int64_t scanWaves = 4;

struct AddSampler : impl::AddSamplerBase<AddSampler> {
  using Base::Base;

  /// Makes a kernel of the one op, before the program, and launches it for each draw.
  template <class Op>
  void launch(ImplicitLocOpBuilder &steps, StringRef name, int64_t threads, int64_t groups,
              ValueRange buffers) {
    ImplicitLocOpBuilder builder(steps.getLoc(), steps.getBlock()->getParentOp());
    auto kernel = FuncOp::create(builder, name, Role::Other, threads);
    Block *body = builder.createBlock(&kernel.getRegion());
    for (Value buffer : buffers)
      body->addArgument(buffer.getType(), builder.getLoc());
    Op::create(builder, body->getArgument(0), body->getArgument(1), body->getArgument(2),
               body->getArgument(3), count.getValue(), width.getValue());

    std::array grid = {steps.getAffineConstantExpr(groups),
                       steps.getAffineSymbolExpr(static_cast<unsigned>(Dimension::Tokens)),
                       steps.getAffineConstantExpr(1)};
    LaunchOp::create(steps, name, AffineMap::get(0, gridSymbols, grid, &getContext()), buffers);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    TargetAttr target = targetOf(module);
    if (!target) {
      emitError(module.getLoc(), "the module has no kernel.target; run kernel-select first");
      return signalPassFailure();
    }
    auto steps = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
    // The program's tokens are the draws.
    NamedAttribute limit(stringifyDimension(Dimension::Tokens), steps.getI64IntegerAttr(maxGridYZ));
    auto program = ProgramOp::create(steps, StringRef(sampling::entryPoint),
                                     steps.getDictionaryAttr(limit), IntegerAttr());
    steps.createBlock(&program.getRegion());

    auto buffer = [&](Type type, int64_t bytes) -> Value {
      return SamplerBufferOp::create(steps, type, bytes);
    };
    bool isLarge = count >= dev::largeVocabulary;
    int64_t segmentCount = llvm::divideCeil(count.getValue(), dev::segmentTokens(count));
    Value logits = buffer(steps.getType<BufferType>(steps.getF32Type()), width * sizeof(float));
    Value draws = buffer(steps.getType<DrawsType>(), sizeof(sampling::Draw));
    Value adjustments =
        buffer(steps.getType<AdjustmentsType>(),
               std::min(count.getValue(), sampling::maxAdjustments) * sizeof(sampling::Adjustment));
    Value segments = buffer(steps.getType<SegmentsType>(), segmentCount * sizeof(dev::Segment));
    Value picks = buffer(steps.getType<PicksType>(), sizeof(sampling::Pick));

    int64_t scanThreads = scanWaves * target.getWaveSize();
    launch<ScanLogitsOp>(steps, "ingot_scan_logits", scanThreads,
                         llvm::divideCeil(segmentCount, scanWaves),
                         {segments, logits, draws, adjustments});
    launch<PickTokenOp>(steps, "ingot_pick_token", isLarge ? maxThreads : scanThreads, 1,
                        {picks, logits, draws, segments});
  }
};

} // namespace
} // namespace ingot::kernel
