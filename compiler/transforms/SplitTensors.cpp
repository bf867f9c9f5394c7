// Replaces the decoder by a function for each rank, with a share of every layer.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/RankFunction.h"
#include "compiler/transforms/SharePlan.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_SPLITTENSORS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// A tensor's or a cache's type with that many columns.
Type withColumns(Type type, int64_t columns) {
  if (auto cache = dyn_cast<CacheType>(type))
    return CacheType::get(type.getContext(), cache.getK(), cache.getV(), columns / cache.getDim(),
                          cache.getDim());
  auto tensor = cast<ShapedType>(type);
  if (tensor.getRank() == 2)
    return withRowShape(type, columns);
  return withRowShape(type, {columns / tensor.getDimSize(2), tensor.getDimSize(2)});
}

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
    SmallVector<Value> operands;
    size_t leftOut = lacksSharedExpert(step) ? ExpertsOp::SharedExpert::operands : 0;
    for (auto [operand, wanted] :
         llvm::zip(step.op->getOperands().drop_back(leftOut), step.operands))
      operands.push_back(get(operand, wanted));
    Operation *local = buildLocal(step, operands);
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
  /// Whether the op has a shared expert, its last operands, of which this rank gets no columns.
  bool lacksSharedExpert(const SharedStep &step) const {
    auto experts = dyn_cast<ExpertsOp>(step.op);
    return experts && experts.hasShared() && columnsOf(step.operands.back().shares, rank).empty();
  }

  /// Tensors are built by earlier steps, and weights where they are first read.
  Value get(Value value, Wanted wanted) {
    if (Value known = built.lookup({value, wanted.shares, wanted.axis}))
      return known;
    Value weight = wanted.shares ? partOf(get(value, {}), wanted)
                                 : builder.clone(*value.getDefiningOp())->getResult(0);
    return built[{value, wanted.shares, wanted.axis}] = weight;
  }

  Value partOf(Value weight, Wanted wanted) {
    auto whole = cast<StoredType>(weight.getType());
    ArrayRef<int32_t> indices = columnsOf(wanted.shares, rank);
    SmallVector<int64_t> shape(whole.getShape()), ranges = rangesOf(indices);
    if (ArrayRef(ranges) == ArrayRef<int64_t>{0, shape[wanted.axis]})
      return weight;
    shape[wanted.axis] = std::ssize(indices);
    WeightType format = shape.size() == 1 ? WeightType::F32 : whole.getFormat();
    return WeightPartOp::create(builder, weight.getLoc(),
                                StoredType::get(builder.getContext(), format, shape), weight,
                                wanted.axis, ranges);
  }

  Operation *buildLocal(const SharedStep &step, ValueRange operands) {
    Location location = step.op->getLoc();
    ArrayRef<int32_t> columns = step.shares ? columnsOf(step.shares, rank) : ArrayRef<int32_t>();
    auto firstOf = [&](OpOperand &operand) {
      return columnsOf(step.operands[operand.getOperandNumber()].shares, rank).front();
    };
    if (auto embedding = dyn_cast<EmbeddingOp>(step.op))
      return EmbeddingShareOp::create(builder, location, embedding.getType(), operands[0],
                                      operands[1], firstOf(embedding.getTableMutable()));
    // The input has just the columns that the slice would take.
    if (auto slice = dyn_cast<SliceOp>(step.op); slice && step.shares)
      return ReshapeOp::create(builder, location, withColumns(slice.getType(), std::ssize(columns)),
                               operands[0]);

    Operation *local = builder.clone(*step.op);
    if (lacksSharedExpert(step))
      cast<ExpertsOp>(local).getSharedMutable().clear();
    local->setOperands(operands);
    if (step.shares)
      local->getResult(0).setType(withColumns(local->getResult(0).getType(), std::ssize(columns)));
    if (auto gather = dyn_cast<GatherColumnsOp>(local); gather && step.shares)
      gather.setOrder(
          llvm::map_to_vector(columns, [&](int32_t at) { return gather.getOrder()[at]; }));
    if (auto experts = dyn_cast<ExpertsOp>(local);
        experts && experts.getCount() != cast<ExpertsOp>(step.op).getCount())
      experts.setFirst(firstOf(experts.getDownMutable()));
    return local;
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

  void runOnOperation() override {
    auto decoder = getOperation().lookupSymbol<func::FuncOp>(decoderName);
    if (!decoder || ranks < 1) {
      emitError(getOperation().getLoc(), "the pass needs a @decoder and at least one rank");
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
