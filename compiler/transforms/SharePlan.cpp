#include "compiler/transforms/SharePlan.h"

#include <llvm/ADT/TypeSwitch.h>

#include <numeric>

using namespace mlir;

namespace ingot::llm {
namespace {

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

Shares headShares(Shares shares, int64_t size) {
  return mapShares(shares, [&](ArrayRef<int32_t> columns) { return headsOf(columns, size); });
}

class Planner {
public:
  Planner(func::FuncOp decoder, int64_t ranks)
      : decoder(decoder), ranks(ranks), grains(findGrains(decoder)) {}

  FailureOr<std::vector<SharedStep>> run() {
    for (Operation &op : decoder.getOps())
      if (failed(checkMixer(&op)))
        return failure();
    for (Operation &op : llvm::reverse(decoder.front()))
      if (!isa<WeightOp>(op))
        plan(&op);
    if (tightest.pieces < ranks)
      return emitError(tightest.op->getLoc())
             << "cannot split this across " << ranks << " GPUs, since it has only " << tightest.what
             << "; --tensor-parallel can be "
             << (tightest.pieces == 1 ? "only 1" : "1 to " + std::to_string(tightest.pieces))
             << " for this model, and --layer-split keeps layers whole";
    std::ranges::reverse(steps);
    return std::move(steps);
  }

private:
  /// A mixer that every rank ran whole would keep the whole cache or state on each.
  LogicalResult checkMixer(Operation *op) const {
    auto refuse = [&](StringRef reason) {
      return emitError(op->getLoc())
             << "--tensor-parallel cannot split " << reason << "; use --layer-split";
    };
    if (auto attention = dyn_cast<AttentionOp>(op)) {
      if (attention.getScore().getAlibi() != 0)
        return refuse("heads that have ALiBi");
      if (attention.getBias() && attention.getBias().getType().getRank() == 3)
        return refuse("heads that each have a bias");
    }
    if (isa<AttentionOp, DeltaNetOp>(op) && !grains.contains(op->getResult(0)))
      return refuse("heads unless each comes from its own rows of linear layers");
    return success();
  }

  void notePieces(Operation *op, int64_t pieces, const std::string &what) {
    if (pieces < tightest.pieces)
      tightest = {op, pieces, what};
  }

  /// With too few pieces, it notes that and gives each rank all, so that planning goes on to find
  /// the tightest place.
  Shares cutFor(Operation *op, int64_t width, Grain grain, StringRef columns) {
    int64_t pieces = llvm::divideCeil(width, grain.unit);
    notePieces(op, pieces,
               (Twine(width) + " " + columns + ", in " + Twine(pieces) + " run(s) of " +
                Twine(grain.unit) + " that keep heads and quantization blocks whole")
                   .str());
    if (pieces >= ranks)
      return cut(op->getContext(), width, grain, ranks);
    SmallVector<Attribute> all(ranks, cut(op->getContext(), width, grain, 1)[0]);
    return ArrayAttr::get(op->getContext(), all);
  }

  void plan(Operation *op) {
    if (op->getNumResults() == 0)
      return add({op});
    Value result = op->getResult(0);
    llvm::SmallSetVector<Shares, 2> wanted = demands.lookup(result);
    Shares gathered;
    if (grains.contains(result) && wanted.remove(Shares())) {
      // An all-gather leaves the shares side by side.
      Grain grain = grains[result];
      grain.cycles = 1;
      gathered = cutFor(op, rowWidth(result.getType()), grain, "outputs");
      wanted.insert(gathered);
    }
    for (Shares shares : wanted)
      add({.op = op, .shares = shares, .gathers = shares && shares == gathered});
  }

  void add(SharedStep step) {
    step.operands.resize(step.op->getNumOperands());
    if (step.shares)
      planShare(step);
    else
      TypeSwitch<Operation *>(step.op).Case<LinearOp, EmbeddingOp, ExpertsOp>(
          [&](auto op) { planSum(op, step); });
    for (auto [operand, wanted] : llvm::zip(step.op->getOperands(), step.operands))
      demands[operand].insert(wanted.shares);
    steps.push_back(std::move(step));
  }

  static Wanted &wantedOf(SharedStep &step, OpOperand &operand) {
    return step.operands[operand.getOperandNumber()];
  }

  void planSum(LinearOp op, SharedStep &step) {
    Grain grain = grains.at(op.getInput());
    grain.unit = std::lcm(grain.unit, op.getWeight().getType().getBlockWeights());
    Shares inputs = cutFor(op, rowWidth(op.getInput().getType()), grain, "inputs");
    step.operands = {{inputs}, {inputs, /*axis=*/1}};
    step.reduces = true;
  }

  /// The logits are cut alike, so a tied table is stored once.
  void planSum(EmbeddingOp op, SharedStep &step) {
    step.operands[0] = {cutFor(op, op.getTable().getType().getShape()[0], {}, "tokens")};
    step.reduces = true;
  }

  /// With a share of every expert, all ranks are equally busy whatever the routes. Where blocks do
  /// not divide evenly, each rank gets whole experts.
  void planSum(ExpertsOp op, SharedStep &step) {
    int64_t hidden = op.getHiddenWidth();
    int64_t block = std::lcm(op.getDown().getType().getBlockWeights(), blockElements);
    notePieces(op, std::max<int64_t>(op.getCount(), llvm::divideCeil(hidden, block)),
               std::to_string(op.getCount()) + " experts, each " + std::to_string(hidden) +
                   " wide in blocks of " + std::to_string(block));
    if (tightest.pieces < ranks)
      return;
    bool isEven = hidden % (ranks * block) == 0;
    Wanted rows, down;
    if (isEven || op.getCount() < ranks) {
      Shares columns = cut(op.getContext(), hidden, {isEven ? hidden / ranks : block, 1}, ranks);
      auto withUp = [&](ArrayRef<int32_t> gate) {
        Columns both(gate);
        llvm::append_range(both, llvm::map_range(gate, [&](int32_t row) { return row + hidden; }));
        return both;
      };
      rows = {op.getUp() ? columns : mapShares(columns, withUp), /*axis=*/1};
      down = {columns, /*axis=*/2};
    } else {
      rows = down = {cut(op.getContext(), op.getCount(), {.group = 1}, ranks)};
    }
    wantedOf(step, op.getGateMutable()) = rows;
    for (OpOperand &up : op.getUpMutable())
      wantedOf(step, up) = rows;
    wantedOf(step, op.getDownMutable()) = down;
    if (op.hasShared())
      planSharedExpert(op, step);
    step.reduces = true;
  }

  /// It joins the sum of the others. With fewer blocks than ranks, the last ranks get none of it.
  void planSharedExpert(ExpertsOp op, SharedStep &step) const {
    ExpertsOp::SharedExpert shared = op.getSharedExpert();
    Grain grain = {std::lcm(shared.down.getType().getBlockWeights(), blockElements)};
    Shares columns = cut(op.getContext(), shared.getHiddenWidth(), grain, ranks);
    std::array<Wanted, ExpertsOp::SharedExpert::operands> parts = {
        Wanted(), {columns}, {columns}, {columns, /*axis=*/1}};
    for (auto [operand, part] : llvm::zip_equal(op.getSharedMutable(), parts))
      wantedOf(step, operand) = part;
  }

  void planShare(SharedStep &step) {
    TypeSwitch<Operation *>(step.op)
        .Case([&](LinearOp) { step.operands[1] = {step.shares}; })
        // Sorted columns come from all over the row.
        .Case([](GatherColumnsOp) {})
        .Case<SliceOp, AttentionOp, DeltaNetOp>([&](auto op) { planShare(op, step); })
        .Default([&](Operation *) { planByColumns(step); });
  }

  /// A result's column reads that column of each operand, or its head does that head.
  static void planByColumns(SharedStep &step) {
    auto heads = dyn_cast<ShapedType>(step.op->getResult(0).getType());
    for (auto [type, wanted] : llvm::zip(step.op->getOperandTypes(), step.operands)) {
      auto weight = dyn_cast<StoredType>(type);
      if (isa<ShapedType, CacheType>(type) || (weight && heads.getRank() == 2))
        wanted = {step.shares};
      else if (weight && weight.getShape().size() == 2)
        wanted = {headShares(step.shares, heads.getDimSize(2))};
    }
  }

  static void planShare(SliceOp op, SharedStep &step) {
    int64_t size = op.getType().getShape().back();
    step.operands[0].shares = mapShares(step.shares, [&](ArrayRef<int32_t> columns) {
      Columns source(columns);
      for (int32_t &column : source)
        column = op.getOffset() + column / size * op.getStride() + column % size;
      return source;
    });
  }

  static void planShare(AttentionOp op, SharedStep &step) {
    CacheType cache = op.getCache().getType();
    int64_t readers = op.getType().getDimSize(1) / cache.getHeads();
    Shares heads = headShares(step.shares, cache.getDim());
    wantedOf(step, op.getQueriesMutable()) = {step.shares};
    wantedOf(step, op.getCacheMutable()).shares = mapShares(heads, [&](ArrayRef<int32_t> queries) {
      Columns read(queries);
      for (int32_t &head : read)
        head /= readers;
      return columnsOfHeads(withoutRepeats(read), cache.getDim());
    });
    for (OpOperand &sinks : op.getSinksMutable())
      wantedOf(step, sinks) = {heads};
  }

  static void planShare(DeltaNetOp op, SharedStep &step) {
    Shares heads = headShares(step.shares, op.getSize());
    Shares channels = mapShares(heads, [&](ArrayRef<int32_t> values) {
      Columns keys = keyHeadsFor(op, values), inputs = keys;
      for (int32_t head : keys)
        inputs.push_back(op.getKeyHeads() + head);
      for (int32_t head : values)
        inputs.push_back(2 * op.getKeyHeads() + head);
      return columnsOfHeads(inputs, op.getSize());
    });
    step.operands = {{channels}, {channels}, {heads}, {heads}, {}};
  }

  struct Limit {
    Operation *op = nullptr;
    int64_t pieces = INT64_MAX;
    std::string what;
  };

  func::FuncOp decoder;
  int64_t ranks;
  DenseMap<Value, Grain> grains;
  DenseMap<Value, llvm::SmallSetVector<Shares, 2>> demands;
  std::vector<SharedStep> steps;
  Limit tightest;
};

} // namespace

FailureOr<std::vector<SharedStep>> planShares(func::FuncOp decoder, int64_t ranks) {
  return Planner(decoder, ranks).run();
}

} // namespace ingot::llm
