#include "codegen/lowering/graph/Guards.h"

using namespace mlir;

namespace ingot::kernel {

static bool precedes(Value condition, Operation *op) {
  Operation *source = condition.getDefiningOp();
  return op && (!source || source->isBeforeInBlock(op));
}

/// What holds whenever the user reads this operand.
static Guard guardOfUse(OpOperand &use, Guard guard) {
  auto choice = dyn_cast<graph::ChooseOp>(use.getOwner());
  if (!choice || &use == &choice.getConditionMutable())
    return guard;
  std::pair<Value, bool> own = {choice.getCondition(), &use == &choice.getThenMutable()};
  auto isLater = [&](const auto &other) {
    return precedes(own.first, other.first.getDefiningOp());
  };
  if (!llvm::is_contained(guard, own))
    guard.insert(llvm::find_if(guard, isLater), own);
  return guard;
}

DenseMap<Operation *, Guard> findGuards(Block &body) {
  DenseMap<Operation *, Guard> guards;
  for (Operation &op : llvm::reverse(body)) {
    std::optional<Guard> common;
    for (OpOperand &use : op.getUses()) {
      Guard guard = guardOfUse(use, guards.lookup(use.getOwner()));
      llvm::erase_if(guard, [&](const auto &condition) {
        return !precedes(condition.first, &op) ||
               (common && !llvm::is_contained(*common, condition));
      });
      common = guard;
    }
    if (common && !common->empty())
      guards[&op] = *common;
  }
  return guards;
}

} // namespace ingot::kernel
