#include "codegen/lowering/graph/Schedule.h"

#include <set>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// These bound a kernel's code, its arguments, and the recursion that builds it.
constexpr int64_t maxInlinedOps = 128;
constexpr size_t maxEpilogueOps = 24;

bool isAnchor(Operation *op) {
  return isa<graph::ReduceOp, graph::ScanOp, graph::SoftmaxOp, graph::NormOp, graph::MatMulOp,
             graph::LinearOp, graph::AttentionOp>(op);
}

bool isSource(Operation *op) {
  return !op || isa<graph::WeightOp, llm::WeightOp, graph::DecodeOp, graph::FillOp,
                    graph::IntegersOp, graph::IotaOp>(op);
}

/// Whether the user reads each element of this operand many times.
bool rereads(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto attention = dyn_cast<graph::AttentionOp>(user))
    return use.get() == attention.getKeys() || use.get() == attention.getValues();
  return isa<graph::MatMulOp>(user);
}

/// What one element of a tensor takes, counted as a tree.
struct Cost {
  int64_t ops = 1;
  int64_t loads = 1;
  bool readsData = true;
  /// Whether it reads a constant of bytes.
  bool readsCodes = false;

  /// Storing it would take as much memory as weights that were never quantized.
  bool dequantizes() const { return readsCodes && !readsData; }
};

class Scheduler {
public:
  explicit Scheduler(Block &body) : body(body) {}

  std::vector<Group> run() {
    for (Value output : body.back().getOperands())
      if (!isSource(output.getDefiningOp()))
        stored.try_emplace(output, nullptr);
    for (Operation &op : llvm::reverse(body))
      if (isAnchor(&op))
        stored[growEpilogue(&op)] = &op;
    // Every kernel of a branch reads its condition, so one that has checks in it is computed once.
    for (graph::ChooseOp choice : body.getOps<graph::ChooseOp>())
      if (choice.getCondition().getDefiningOp<graph::ChooseOp>())
        stored.try_emplace(choice.getCondition(), nullptr);
    for (Operation &op : body.without_terminator())
      limitCost(&op);
    for (Operation &op : llvm::reverse(body.without_terminator()))
      storeIfShared(&op);

    std::vector<Group> groups;
    for (Operation &op : body)
      for (Value result : op.getResults())
        if (stored.contains(result))
          groups.push_back({result, stored.lookup(result)});
    return groups;
  }

private:
  /// Follows maps and reshapes, which keep an element's place, to the last one that all uses of the
  /// anchor lead to.
  Value growEpilogue(Operation *anchor) {
    auto earlier = [](Operation *a, Operation *b) { return a != b && a->isBeforeInBlock(b); };
    std::set<Operation *, decltype(earlier)> waiting(anchor->user_begin(), anchor->user_end());
    SmallVector<Operation *> chain = {anchor};
    size_t closed = 1;
    while (!waiting.empty() && chain.size() < maxEpilogueOps) {
      Operation *next = waiting.extract(waiting.begin()).value();
      if (!isa<graph::MapOp, graph::ReshapeOp>(next) || claimed.contains(next))
        break;
      chain.push_back(next);
      if (waiting.empty())
        closed = chain.size();
      waiting.insert(next->user_begin(), next->user_end());
    }
    chain.truncate(closed);
    claimed.insert_range(chain);
    return chain.back()->getResult(0);
  }

  Cost costOf(Value value) const { return stored.contains(value) ? Cost() : costs.lookup(value); }

  Cost addOperands(Operation *op) const {
    Cost total = {1,
                  isSource(op) && !isa<graph::FillOp, graph::IntegersOp, graph::IotaOp>(op) ? 1 : 0,
                  /*readsData=*/false,
                  isa<graph::WeightOp>(op) && graph::elementOf(op->getResult(0)).isInteger(8)};
    for (Value operand : op->getOperands()) {
      Cost cost = costOf(operand);
      total.readsData |= cost.readsData;
      total.readsCodes |= cost.readsCodes;
      total.ops += isa<graph::RopeOp>(op) ? 3 * cost.ops : cost.ops;
      total.loads = isa<graph::ConcatOp, graph::AppendOp>(op) ? std::max(total.loads, cost.loads)
                                                              : total.loads + cost.loads;
    }
    return total;
  }

  /// Stores the dearest operands of an op that would take too much code.
  void limitCost(Operation *op) {
    if (op->getNumResults() == 0)
      return;
    while (!isAnchor(op) && addOperands(op).ops > maxInlinedOps) {
      auto ops = [&](Value value) {
        return claimed.contains(value.getDefiningOp()) ? 0 : costOf(value).ops;
      };
      auto operands = llvm::to_vector(op->getOperands());
      Value dearest = std::ranges::max(operands, {}, ops);
      if (ops(dearest) <= 1)
        break;
      stored.try_emplace(dearest, nullptr);
    }
    costs[op->getResult(0)] = isAnchor(op) ? Cost() : addOperands(op);
  }

  /// Arithmetic on several tensors is done once if several kernels need it. Users come first.
  void storeIfShared(Operation *op) {
    if (op->getNumResults() == 0 || isSource(op))
      return;
    Value result = op->getResult(0);
    llvm::SmallDenseSet<Operation *> kernels;
    for (OpOperand &use : result.getUses())
      kernels.insert(rereads(use) ? nullptr : homes.lookup(use.getOwner()));
    Operation *home = kernels.size() == 1 ? *kernels.begin() : nullptr;
    if (!home && isa<graph::MapOp, graph::RopeOp>(op) && !claimed.contains(op) &&
        costOf(result).loads > 1 && !costOf(result).dequantizes())
      stored.try_emplace(result, nullptr);
    homes[op] = stored.contains(result) ? op : home;
  }

  Block &body;
  /// Each with its anchor.
  DenseMap<Value, Operation *> stored;
  /// Anchors and their epilogues.
  DenseSet<Operation *> claimed;
  DenseMap<Value, Cost> costs;
  /// The root of the one kernel that computes an op, or null if several do.
  DenseMap<Operation *, Operation *> homes;
};

} // namespace

std::vector<Group> schedule(func::FuncOp function) { return Scheduler(function.front()).run(); }

} // namespace ingot::kernel
