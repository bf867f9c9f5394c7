// States the problems of a decoder's fusions. A fusion whose core has none here is left as it is.
#include "codegen/configure/LinearFusion.h"
#include "codegen/configure/RoundingPlan.h"
#include "codegen/configure/Strips.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

class DecoderProblems {
public:
  explicit DecoderProblems(const Chooser &chooser)
      : chooser(chooser), tuner(chooser.tuner), target(chooser.target), variant(chooser.variant),
        rounding(chooser) {}

  LogicalResult configure(llm::FusionOp fusion) {
    Operation *core = fusion.getCore();
    if (!core) {
      if (!fusion.getResults().empty() && fusion.getOps<llm::AppendOp>().empty())
        rounding.offer(fusion.getResults(), stripFor(target, fusion.getResult(0).getType()));
      return success();
    }
    return TypeSwitch<Operation *, LogicalResult>(core)
        .Case<llm::LinearOp, llm::AttentionOp, llm::ExpertsOp, llm::DeltaNetOp>(
            [&](auto op) { return configure(fusion, op); })
        .Default(success());
  }

private:
  LogicalResult configure(llm::FusionOp fusion, llm::LinearOp first) {
    SmallVector<Segment> segments = findSegments(fusion);
    Product product = {.weights = weightsOf(fusion),
                       .inputs = llm::rowWidth(first.getInput().getType()),
                       .outputs = 0};
    for (const Segment &segment : segments) {
      product.outputs += segment.width();
      product.matrices = std::max<int64_t>(product.matrices, segment.linears.size());
    }
    // Few rows of logits are wanted, as a rule.
    bool few = llm::hasOutputRows(first.getType()) || variant.hasFewTokens();
    auto [input, usual] = rounding.inputOf(fusion);
    Rounding where = input ? Rounding::Early : Rounding::Apart;
    if (!input)
      input = usual = chooser.inputOf(product.weights, product.inputs, few);
    product.activations = input.getElement();

    Problem problem = few ? Problem(chooser.thinProblem(product)) : MatMulProblem{product};
    if (variant.hasOneToken() && tuner.fitsMatVec(input.getLdsBytes())) {
      MatVecProblem matVec = {product, usual.getRowBytes()};
      if (where == Rounding::Apart && tuner.roundsInMatVec(matVec)) {
        where = Rounding::Inside;
        matVec.rowBytes = 0;
      }
      problem = matVec;
    }
    Chooser::Shapes shapes = chooser.choose(fusion, "product", problem, input, where);

    for (const Segment &segment : segments)
      for (auto [yielded, result] :
           llvm::zip(fusion.getBody()->back().getOperands(), fusion.getResults()))
        if (llvm::is_contained(segment.values, yielded))
          rounding.offer(result, ProductLayout(shapes.chosen, segment.width()).type,
                         ProductLayout(shapes.first, segment.width()).type);
    return success();
  }

  LogicalResult checkByteScores(llm::AttentionOp attention, llm::CacheFormat keys) const {
    using enum llm::CacheFormat;
    if (!llvm::is_contained({FP8, Q8_0, Q5_0, Q4_0, IQ4_NL}, keys))
      return emitError(attention.getLoc())
             << "--byte-scores needs -ctk q8_0, q5_0, q4_0, iq4_nl or fp8, but keys are "
             << stringifyEnum(keys);
    if (keys == FP8 && !tuner.target.multipliesFp8)
      return emitError(attention.getLoc())
             << "--byte-scores with -ctk fp8 needs an fp8 matrix product, and there is none for "
             << target.getName();
    return success();
  }

  LogicalResult configure(llm::FusionOp fusion, llm::AttentionOp attention) {
    llm::CacheType cache = attention.getCache().getType();
    if (cache.getDim() > maxHeadSize)
      return emitError(attention.getLoc()) << "the head size is " << cache.getDim()
                                           << ", but attention kernels reach " << maxHeadSize;
    if (chooser.byteScores && failed(checkByteScores(attention, cache.getK())))
      return failure();

    int64_t heads = attention.getType().getDimSize(1);
    AttentionProblem problem = {.keys = cache.getK(),
                                .values = cache.getV(),
                                .keyHeads = cache.getHeads(),
                                .sharing = heads / cache.getHeads(),
                                .dim = cache.getDim(),
                                .byteScores = chooser.byteScores};
    chooser.choose(fusion, "attention",
                   variant.isDecode ? Problem(DecodeAttentionProblem{problem})
                                    : PrefillAttentionProblem{problem});
    rounding.offer(fusion.getResults().take_back(), combineStrip(target, heads, cache.getDim()));
    return success();
  }

  LogicalResult configure(llm::FusionOp fusion, llm::ExpertsOp experts) {
    int64_t width = llm::rowWidth(experts.getType());
    std::optional<Chooser::Shapes> mix = configureExperts(chooser, fusion, experts);
    if (!mix || !endsElementwise(fusion)) {
      rounding.offer(fusion.getResults(), rowStrip(target, 1, width));
      return success();
    }
    for (Value result : fusion.getResults())
      rounding.offer(result, ProductLayout(mix->chosen, width).type,
                     ProductLayout(mix->first, width).type);
    return success();
  }

  LogicalResult configure(llm::FusionOp fusion, llm::DeltaNetOp net) {
    int64_t heads = net.getValueHeads(), size = net.getSize();
    if (variant.isDecode || variant.roundRows) {
      auto state =
          DeltaStateType::get(tuner.context, net.getKeyHeads(), heads, size, net.getTapCount(),
                              net.getGrouped(), net.getStateBytes(), /*slotBytes=*/0);
      rounding.offer(fusion.getResults(), state.getStepStrip());
      return success();
    }
    chooser.choose(fusion, "scan", ScanProblem{heads, size});
    // The scan itself stores floats. Only an epilogue has a kernel after it.
    if (!llvm::hasSingleElement(fusion.getBody()->without_terminator()))
      rounding.offer(fusion.getResults(), headStrip(target, heads, size));
    return success();
  }

  const Chooser &chooser;
  const Tuner &tuner;
  TargetAttr target;
  const Variant &variant;
  RoundingPlan rounding;
};

} // namespace

LogicalResult configureDecoder(const Chooser &chooser, func::FuncOp decoder) {
  DecoderProblems problems(chooser);
  for (auto fusion : decoder.getOps<llm::FusionOp>())
    if (failed(problems.configure(fusion)))
      return failure();
  return success();
}

} // namespace ingot::kernel
