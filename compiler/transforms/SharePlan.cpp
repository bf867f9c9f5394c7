#include "compiler/transforms/SharePlan.h"

using namespace mlir;

namespace ingot::llm {
namespace {

LogicalResult refuseSplit(Operation *op, const Twine &what) {
  return emitError(op->getLoc()) << "--tensor-parallel cannot split " << what
                                 << "; use --layer-split";
}

FailureOr<Grains> findGrains(func::FuncOp decoder) {
  Grains grains;
  for (Operation &op : decoder.getOps()) {
    auto shardable = dyn_cast<ShardableOpInterface>(op);
    if (!shardable)
      return refuseSplit(&op, "'" + op.getName().getStringRef() + "'");
    if (StringRef obstacle = shardable.findObstacle(); !obstacle.empty())
      return refuseSplit(&op, obstacle);
    if (MaybeGrain grain = shardable.findGrain(grains))
      grains.add(op.getResult(0), *grain);
    // A mixer that every rank ran whole would keep the whole cache or state on each.
    if (isMixer(&op) && !grains.of(op.getResult(0)))
      return refuseSplit(&op, "heads unless each comes from its own rows of linear layers");
  }
  return grains;
}

class Planner {
public:
  Planner(const Grains &grains, int64_t ranks) : cutter(grains, ranks) {}

  FailureOr<std::vector<SharedStep>> run(func::FuncOp decoder) {
    for (Operation &op : llvm::reverse(decoder.front()))
      if (!isa<WeightOp>(op))
        plan(&op);
    if (failed(cutter.checkPieces()))
      return failure();
    std::ranges::reverse(steps);
    return std::move(steps);
  }

private:
  void plan(Operation *op) {
    if (op->getNumResults() == 0)
      return add({op});
    Value result = op->getResult(0);
    llvm::SmallSetVector<Shares, 2> wanted = demands.lookup(result);
    Shares gathered;
    if (MaybeGrain grain = cutter.grains.of(result); grain && wanted.remove(Shares())) {
      // An all-gather leaves the shares side by side.
      grain->cycles = 1;
      gathered = cutter.cutFor(op, rowWidth(result.getType()), *grain, "outputs");
      wanted.insert(gathered);
    }
    for (Shares shares : wanted)
      add({.op = op, .shares = shares, .gathers = shares && shares == gathered});
  }

  void add(SharedStep step) {
    auto shardable = cast<ShardableOpInterface>(step.op);
    step.operands.resize(step.op->getNumOperands());
    if (step.shares)
      shardable.planShare(step);
    else
      shardable.planSum(step, cutter);
    for (auto [operand, wanted] : llvm::zip(step.op->getOperands(), step.operands))
      demands[operand].insert(wanted.shares);
    steps.push_back(std::move(step));
  }

  Cutter cutter;
  DenseMap<Value, llvm::SmallSetVector<Shares, 2>> demands;
  std::vector<SharedStep> steps;
};

} // namespace

FailureOr<std::vector<SharedStep>> planShares(func::FuncOp decoder, int64_t ranks) {
  FailureOr<Grains> grains = findGrains(decoder);
  if (failed(grains))
    return failure();
  return Planner(*grains, ranks).run(decoder);
}

} // namespace ingot::llm
