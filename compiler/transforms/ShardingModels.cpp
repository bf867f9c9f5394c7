// Says how each op of the `llm` dialect is split across GPUs.
#include "compiler/transforms/Sharding.h"

#include <numeric>

using namespace mlir;

namespace ingot::llm {
namespace {

template <class Model, class Op>
using Sharding = ShardableOpInterface::ExternalModel<Model, Op>;

/// The shortest list of which `read` repeats each entry equally often. Heads whose readers are
/// shared out unevenly appear in it more than once.
Columns withoutRepeats(ArrayRef<int32_t> read) {
  size_t repeats = read.size();
  for (size_t index = 1; index < read.size(); ++index)
    if (read[index] != read[index - 1])
      repeats = std::gcd(repeats, index);
  Columns heads;
  for (size_t index = 0; index < read.size(); index += repeats)
    heads.push_back(read[index]);
  return heads;
}

/// The fewest key heads among which the op's rule then finds the right one for each value head.
Columns keyHeadsFor(DeltaNetOp op, ArrayRef<int32_t> valueHeads) {
  Columns read(valueHeads);
  for (int32_t &head : read)
    head =
        op.getGrouped() ? head / (op.getValueHeads() / op.getKeyHeads()) : head % op.getKeyHeads();
  if (op.getGrouped())
    return withoutRepeats(read);
  size_t period = 1;
  while (read.size() % period != 0 || !std::equal(read.begin() + period, read.end(), read.begin()))
    ++period;
  read.truncate(period);
  return read;
}

MaybeGrain anywhereIf(bool holds) { return holds ? Grain() : MaybeGrain(); }

// An external model replaces an interface's default method by hiding it.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
template <class Op>
struct RunsWhole : Sharding<RunsWhole<Op>, Op> {};

template <class Op>
struct NormSharding : Sharding<NormSharding<Op>, Op> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    return cast<Op>(op).getType().getRank() == 3 ? grains.common(op) : MaybeGrain();
  }
  void planShare(Operation *, SharedStep &step) const { planByColumns(step); }
};

struct HadamardSharding : Sharding<HadamardSharding, HadamardOp> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    return grains.common(op, cast<HadamardOp>(op).getSize());
  }
  void planShare(Operation *, SharedStep &step) const { planByColumns(step); }
};

struct EmbeddingSharding : Sharding<EmbeddingSharding, EmbeddingOp> {
  /// The logits are cut alike, so a tied table is stored once.
  void planSum(Operation *op, SharedStep &step, Cutter &cutter) const {
    int64_t tokens = cast<EmbeddingOp>(op).getTable().getType().getShape()[0];
    step.operands[0] = {cutter.cutFor(op, tokens, {}, "tokens")};
    step.reduces = true;
  }

  Operation *buildPart(Operation *op, const RankPart &part) const {
    return EmbeddingShareOp::create(part.builder, op->getLoc(), part.resultType(), part.operands[0],
                                    part.operands[1],
                                    part.firstOf(cast<EmbeddingOp>(op).getTableMutable()));
  }
};

struct LinearSharding : Sharding<LinearSharding, LinearOp> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    return anywhereIf(!grains.of(cast<LinearOp>(op).getInput()));
  }

  void planShare(Operation *, SharedStep &step) const { step.operands[1] = {step.shares}; }

  void planSum(Operation *op, SharedStep &step, Cutter &cutter) const {
    auto linear = cast<LinearOp>(op);
    Grain grain = *cutter.grains.of(linear.getInput());
    grain.unit = std::lcm(grain.unit, linear.getWeight().getType().getBlockWeights());
    Shares inputs = cutter.cutFor(op, rowWidth(linear.getInput().getType()), grain, "inputs");
    step.operands = {{inputs}, {inputs, /*axis=*/1}};
    step.reduces = true;
  }
};

struct GatherSharding : Sharding<GatherSharding, GatherColumnsOp> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    return anywhereIf(grains.of(cast<GatherColumnsOp>(op).getInput()).has_value());
  }

  /// Sorted columns come from all over the row.
  void planShare(Operation *, SharedStep &) const {}

  Operation *buildPart(Operation *, const RankPart &part) const {
    auto local = cast<GatherColumnsOp>(part.clone());
    if (Shares shares = part.step.shares)
      local.setOrder(llvm::map_to_vector(columnsOf(shares, part.rank),
                                         [&](int32_t at) { return local.getOrder()[at]; }));
    return local;
  }
};

struct SliceSharding : Sharding<SliceSharding, SliceOp> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    MaybeGrain input = grains.of(cast<SliceOp>(op).getInput());
    return anywhereIf(input && input->unit == 1);
  }

  void planShare(Operation *op, SharedStep &step) const {
    auto slice = cast<SliceOp>(op);
    int64_t size = slice.getType().getShape().back();
    step.operands[0].shares = mapShares(step.shares, [&](ArrayRef<int32_t> columns) {
      Columns source(columns);
      for (int32_t &column : source)
        column = slice.getOffset() + column / size * slice.getStride() + column % size;
      return source;
    });
  }

  /// A share of the input has just the columns that the slice would take.
  Operation *buildPart(Operation *op, const RankPart &part) const {
    if (!part.step.shares)
      return part.clone();
    return ReshapeOp::create(part.builder, op->getLoc(), part.resultType(), part.operands[0]);
  }
};

struct AttentionSharding : Sharding<AttentionSharding, AttentionOp> {
  StringRef findObstacle(Operation *op) const {
    auto attention = cast<AttentionOp>(op);
    if (attention.getScore().getAlibi() != 0)
      return "heads that have ALiBi";
    if (attention.getBias() && attention.getBias().getType().getRank() == 3)
      return "heads that each have a bias";
    return {};
  }

  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    auto attention = cast<AttentionOp>(op);
    auto append = attention.getCache().getDefiningOp<AppendOp>();
    if (!append ||
        !grains.haveLooseHeads({attention.getQueries(), append.getKeys(), append.getValues()}))
      return std::nullopt;
    return Grain{.group = rowWidth(attention.getType()) / append.getType().getHeads()};
  }

  void planShare(Operation *op, SharedStep &step) const {
    auto attention = cast<AttentionOp>(op);
    CacheType cache = attention.getCache().getType();
    int64_t readers = attention.getType().getDimSize(1) / cache.getHeads();
    Shares heads = headShares(step.shares, cache.getDim());
    step.of(attention.getQueriesMutable()) = {step.shares};
    step.of(attention.getCacheMutable()).shares = mapShares(heads, [&](ArrayRef<int32_t> queries) {
      Columns read(queries);
      for (int32_t &head : read)
        head /= readers;
      return columnsOfHeads(withoutRepeats(read), cache.getDim());
    });
    for (OpOperand &sinks : attention.getSinksMutable())
      step.of(sinks) = {heads};
  }
};

struct DeltaNetSharding : Sharding<DeltaNetSharding, DeltaNetOp> {
  MaybeGrain findGrain(Operation *op, const Grains &grains) const {
    auto net = cast<DeltaNetOp>(op);
    if (!grains.haveLooseHeads({net.getInput(), net.getDecay(), net.getRate()}))
      return std::nullopt;
    int64_t readers = net.getValueHeads() / net.getKeyHeads();
    return net.getGrouped() ? Grain{.group = readers * net.getSize()}
                            : Grain{.group = net.getSize(), .cycles = readers};
  }

  void planShare(Operation *op, SharedStep &step) const {
    auto net = cast<DeltaNetOp>(op);
    Shares heads = headShares(step.shares, net.getSize());
    Shares channels = mapShares(heads, [&](ArrayRef<int32_t> values) {
      Columns keys = keyHeadsFor(net, values), inputs = keys;
      for (int32_t head : keys)
        inputs.push_back(net.getKeyHeads() + head);
      for (int32_t head : values)
        inputs.push_back(2 * net.getKeyHeads() + head);
      return columnsOfHeads(inputs, net.getSize());
    });
    step.operands = {{channels}, {channels}, {heads}, {heads}, {}};
  }
};

struct ExpertsSharding : Sharding<ExpertsSharding, ExpertsOp> {
  /// With a share of every expert, all ranks are equally busy whatever the routes. Where blocks do
  /// not divide evenly, each rank gets whole experts.
  void planSum(Operation *op, SharedStep &step, Cutter &cutter) const {
    auto experts = cast<ExpertsOp>(op);
    int64_t count = experts.getCount(), hidden = experts.getHiddenWidth(), ranks = cutter.ranks;
    int64_t block = std::lcm(experts.getDown().getType().getBlockWeights(), blockElements);
    if (!cutter.notePieces(op, std::max<int64_t>(count, llvm::divideCeil(hidden, block)),
                           std::to_string(count) + " experts, each " + std::to_string(hidden) +
                               " wide in blocks of " + std::to_string(block)))
      return;
    bool isEven = hidden % (ranks * block) == 0;
    Wanted rows, down;
    if (isEven || count < ranks) {
      Shares columns = cut(op->getContext(), hidden, {isEven ? hidden / ranks : block, 1}, ranks);
      auto withUp = [&](ArrayRef<int32_t> gate) {
        Columns both(gate);
        llvm::append_range(both, llvm::map_range(gate, [&](int32_t row) { return row + hidden; }));
        return both;
      };
      rows = {experts.getUp() ? columns : mapShares(columns, withUp), /*axis=*/1};
      down = {columns, /*axis=*/2};
    } else {
      rows = down = {cut(op->getContext(), count, {.group = 1}, ranks)};
    }
    step.of(experts.getGateMutable()) = rows;
    for (OpOperand &up : experts.getUpMutable())
      step.of(up) = rows;
    step.of(experts.getDownMutable()) = down;
    if (experts.hasShared())
      planSharedExpert(experts, step, ranks);
    step.reduces = true;
  }

  /// It joins the sum of the others. With fewer blocks than ranks, the last ranks get none of it.
  static void planSharedExpert(ExpertsOp op, SharedStep &step, int64_t ranks) {
    ExpertsOp::SharedExpert shared = op.getSharedExpert();
    Grain grain = {std::lcm(shared.down.getType().getBlockWeights(), blockElements)};
    Shares columns = cut(op.getContext(), shared.getHiddenWidth(), grain, ranks);
    std::array<Wanted, ExpertsOp::SharedExpert::operands> parts = {
        Wanted(), {columns}, {columns}, {columns, /*axis=*/1}};
    for (auto [operand, part] : llvm::zip_equal(op.getSharedMutable(), parts))
      step.of(operand) = part;
  }

  Operation *buildPart(Operation *op, const RankPart &part) const {
    auto whole = cast<ExpertsOp>(op), local = cast<ExpertsOp>(part.clone());
    if (whole.hasShared() && !part.operands.back())
      local.getSharedMutable().clear();
    if (local.getCount() != whole.getCount())
      local.setFirst(part.firstOf(whole.getDownMutable()));
    return local;
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

} // namespace

void registerShardingModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, LlmDialect *) {
    attachToEach<RunsWhole, WeightOp, PositionEmbeddingOp, ImageRowsOp, OutputRowsOp, CheckpointOp,
                 TapOp, func::ReturnOp>(*context);
    attachToEach<ShardsByColumns, ElementwiseOp, ReshapeOp, RopeOp, CacheOp, AppendOp>(*context);
    attachToEach<NormSharding, RmsNormOp, LayerNormOp>(*context);
    HadamardOp::attachInterface<HadamardSharding>(*context);
    EmbeddingOp::attachInterface<EmbeddingSharding>(*context);
    LinearOp::attachInterface<LinearSharding>(*context);
    GatherColumnsOp::attachInterface<GatherSharding>(*context);
    SliceOp::attachInterface<SliceSharding>(*context);
    AttentionOp::attachInterface<AttentionSharding>(*context);
    DeltaNetOp::attachInterface<DeltaNetSharding>(*context);
    ExpertsOp::attachInterface<ExpertsSharding>(*context);
  });
}

} // namespace ingot::llm
