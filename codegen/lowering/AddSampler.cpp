// Adds the kernels that pick tokens from the logits of a decoder and its drafter, and their entry
// points.
#include "artifact/Batch.h"
#include "artifact/Rounds.h"
#include "artifact/Sampling.h"
#include "codegen/device/Segment.h"
#include "codegen/lowering/KernelBuilder.h"
#include "codegen/lowering/Passes.h"

using namespace mlir;

namespace ingot::kernel {

#define GEN_PASS_DEF_ADDSAMPLER
#include "codegen/lowering/Passes.h.inc"

namespace {

constexpr int64_t scanWaves = 4;

/// The first rank that has logits.
int64_t pickingRank(ModuleOp module) {
  for (auto entry : module.getOps<EntryPointOp>())
    for (auto output : entry.getOps<OutputOp>())
      if (output.getName() == StringRef(batch::logits))
        return entry.getRank();
  return 0;
}

struct AddSampler : impl::AddSamplerBase<AddSampler> {
  /// The tokens that can be picked, and the logits in a row.
  int64_t count = 0;
  int64_t width = 0;

  /// Launches a kernel of the one op.
  template <class Op>
  void launch(ProgramBuilder &program, int64_t threads, ArrayRef<Dim> grid, ValueRange buffers) {
    KernelBuilder kernel(program, getOperation().getLoc(), Role::Other, threads);
    auto given = llvm::map_to_vector(buffers, [&](Value each) { return kernel.parameter(each); });
    auto op = Op::create(kernel, TypeRange(), given);
    op.setCount(count);
    op.setWidth(width);
    kernel.describe(op->getName().stripDialect());
    kernel.launch(grid);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    IntegerAttr tokens = llm::LlmDialect::VocabularySizeAttrHelper(&getContext()).getAttr(module);
    IntegerAttr scored = llm::LlmDialect::LogitCountAttrHelper(&getContext()).getAttr(module);
    if (!tokens || !scored)
      return;
    int64_t choices = std::min(scored.getInt(), tokens.getInt());
    if (choices > PickTokenOp::maxCount)
      return;
    if (!targetOf(module)) {
      emitError(module.getLoc(), "the module has no kernel.target; run kernel-select first");
      return signalPassFailure();
    }
    KernelTable kernels(module);
    add(kernels, sampling::entryPoint, choices, scored.getInt());
    if (auto drafted = llm::LlmDialect::DraftLogitCountAttrHelper(&getContext()).getAttr(module))
      add(kernels, rounds::draftSampler, choices, drafted.getInt());
  }

  void add(KernelTable &kernels, StringRef name, int64_t choices, int64_t logitCount) {
    ModuleOp module = getOperation();
    TargetAttr target = targetOf(module);
    width = logitCount;
    count = std::min(width, choices);
    Builder types(module);
    EntryPointBuilder entry(kernels, module.getLoc(), name, pickingRank(module));
    Dim draws = entry.dimension(sampling::draws);
    Value logits =
        entry.input(batch::logits, bufferOf(types.getF32Type()), draws * width * sizeof(float));
    Value drawList =
        entry.input(sampling::drawList, types.getType<DrawsType>(), draws * sizeof(sampling::Draw));
    Value adjustments = entry.input(sampling::adjustments, types.getType<AdjustmentsType>(),
                                    draws * std::min(count, sampling::maxAdjustments) *
                                        sizeof(sampling::Adjustment));
    Value extras = entry.input(sampling::extras, types.getType<ExtrasType>(),
                               draws * sizeof(sampling::Extras));
    int64_t maskBytes = llvm::divideCeil(count, sampling::maskWordBits) * sizeof(int32_t);
    Value masks = entry.input(sampling::masks, bufferOf(types.getI32Type()), draws * maskBytes);
    Value picks =
        entry.output(sampling::picks, types.getType<PicksType>(), draws * sizeof(sampling::Pick));
    Value scores = entry.output(sampling::scores, types.getType<TokenScoresType>(),
                                draws * sizeof(sampling::TokenScores));

    ProgramBuilder program(entry, sampling::entryPoint, Limit{draws, maxGridYZ}, "decode");
    bool isLarge = count >= dev::largeVocabulary;
    int64_t segmentCount = llvm::divideCeil(count, dev::segmentTokens(count));
    Value segments = program.scratch(types.getType<SegmentsType>(),
                                     draws * (2 * segmentCount * sizeof(dev::Segment)));
    Value copies = program.scratch(bufferOf(types.getF32Type()), draws * count * sizeof(float));
    int64_t scanThreads = scanWaves * target.getWaveSize();
    launch<ScanLogitsOp>(program, scanThreads,
                         {ceilDiv(program.dim(segmentCount), scanWaves), draws},
                         {segments, copies, logits, drawList, extras, adjustments, masks});
    launch<PickTokenOp>(program, isLarge ? maxThreads : scanThreads, {program.dim(1), draws},
                        {picks, scores, segments, copies, logits, drawList, extras});
  }
};

} // namespace
} // namespace ingot::kernel
