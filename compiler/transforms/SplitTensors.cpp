// Replaces the decoder by a function for each rank, with a share of every layer.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/RankFunction.h"
#include "compiler/transforms/SharePlan.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_SPLITTENSORS
#include "compiler/transforms/Passes.h.inc"

namespace {

SmallVector<int64_t> rangesOf(ArrayRef<int32_t> indices) {
  SmallVector<int64_t> ranges;
  for (int32_t index : indices) {
    if (ranges.empty() || ranges.back() != index)
      ranges.append(2, index);
    ++ranges.back();
  }
  return ranges;
}

class RankBuilder {
public:
  RankBuilder(func::FuncOp decoder, int64_t rank) : builder(decoder.getContext()), rank(rank) {
    func::FuncOp function = startRank(builder, decoder, rank, decoder.getResultTypes());
    built[{decoder.getArgument(0), Shares(), 0}] = function.getArgument(0);
  }

  void build(const SharedStep &step) {
    RankPart part = {builder, step, rank};
    for (auto [operand, wanted] : llvm::zip_equal(step.op->getOperands(), step.operands)) {
      bool isEmpty = wanted.shares && columnsOf(wanted.shares, rank).empty();
      part.operands.push_back(isEmpty ? Value() : get(operand, wanted));
    }
    Operation *local = cast<ShardableOpInterface>(step.op).buildPart(part);
    if (local->getNumResults() == 0)
      return;
    Value whole = step.op->getResult(0), result = local->getResult(0);
    if (step.reduces)
      result = AllReduceOp::create(builder, whole.getLoc(), result);
    built[{whole, step.shares, 0}] = result;
    if (step.gathers)
      built[{whole, Shares(), 0}] = gather(result, step.shares, whole.getType());
  }

private:
  /// Tensors are built by earlier steps, and weights where they are first read.
  Value get(Value value, Wanted wanted) {
    if (Value known = built.lookup({value, wanted.shares, wanted.axis}))
      return known;
    Value weight = wanted.shares ? partOf(get(value, {}), wanted)
                                 : builder.clone(*value.getDefiningOp())->getResult(0);
    return built[{value, wanted.shares, wanted.axis}] = weight;
  }

  Value partOf(Value weight, Wanted wanted) {
    auto whole = weight.getDefiningOp<WeightOp>();
    SmallVector<int64_t> ranges = rangesOf(columnsOf(wanted.shares, rank));
    if (ArrayRef(ranges) == ArrayRef<int64_t>{0, whole.getType().getShape()[wanted.axis]})
      return weight;
    return whole.withView(builder, PartAttr::get(builder.getContext(), wanted.axis, ranges));
  }

  Value gather(Value share, Shares shares, Type whole) {
    Location location = share.getLoc();
    auto flat = [](Type type) { return withRowShape(type, rowWidth(type)); };
    SmallVector<int32_t> widths;
    for (auto columns : shares.getAsRange<DenseI32ArrayAttr>())
      widths.push_back(columns.size());
    Value row = builder.createOrFold<ReshapeOp>(location, flat(share.getType()), share);
    Value joined = AllGatherOp::create(builder, location, flat(whole), row, widths);
    return builder.createOrFold<ReshapeOp>(location, whole, joined);
  }

  OpBuilder builder;
  int64_t rank;
  DenseMap<std::tuple<Value, Shares, int64_t>, Value> built;
};

struct SplitTensors : impl::SplitTensorsBase<SplitTensors> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerShardingModels(registry);
  }

  void runOnOperation() override {
    auto decoder = getOperation().lookupSymbol<func::FuncOp>(decoderName);
    if (!decoder || ranks < 1) {
      emitError(getOperation().getLoc(), "the pass needs a @decoder and at least one rank");
      return signalPassFailure();
    }
    for (auto cache : decoder.getOps<CacheOp>()) {
      if (!cache.getName())
        continue;
      emitError(cache.getLoc(),
                "--tensor-parallel cannot split a cache that the drafter reads; use "
                "--layer-split, or leave out -md");
      return signalPassFailure();
    }
    FailureOr<std::vector<SharedStep>> steps = planShares(decoder, ranks);
    if (failed(steps))
      return signalPassFailure();
    for (int64_t rank = 0; rank < ranks; ++rank) {
      RankBuilder function(decoder, rank);
      for (const SharedStep &step : *steps)
        function.build(step);
    }
    decoder.erase();
  }
};

} // namespace
} // namespace ingot::llm
