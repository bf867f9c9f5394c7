// Moves the column orders of act-order matrices into views of other weights.
#include "compiler/transforms/Passes.h"

#include <llvm/ADT/BitVector.h>

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_FOLDGATHERS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// Bounds the recursion; an activation with its biases is a few ops deep.
constexpr int maxGatherDistance = 16;

bool isVector(Value value) {
  auto weight = value.getDefiningOp<WeightOp>();
  return weight && weight.getType().getShape().size() == 1;
}

/// Whether the value's columns come from rows of weights, and nothing else sees them.
bool followsItsWeights(Value value, int depth = 0) {
  if (isVector(value))
    return true;
  if (depth == maxGatherDistance || !llvm::all_equal(value.getUsers()))
    return false;
  if (auto linear = value.getDefiningOp<LinearOp>())
    return linear.getWeight().getDefiningOp<WeightOp>() != nullptr;
  auto map = value.getDefiningOp<ElementwiseOp>();
  if (!map)
    return false;
  SetVector<Value> inputs(llvm::from_range, map.getInputs());
  return llvm::all_of(inputs, [&](Value input) { return followsItsWeights(input, depth + 1); });
}

class GatherFolder {
public:
  explicit GatherFolder(GatherColumnsOp gather) : gather(gather), order(gather.getOrder()) {}

  void run() {
    Operation *source = gather.getInput().getDefiningOp();
    if (followsItsWeights(gather.getInput())) {
      reorderInPlace(source);
      gather.replaceAllUsesWith(gather.getInput());
      gather.erase();
    } else if (isa_and_present<NormOpInterface>(source) && isPermutation() &&
               llvm::all_of(source->getOperands().drop_front(), isVector)) {
      moveBeforeNorm(source);
    }
  }

private:
  bool isPermutation() {
    llvm::BitVector taken(rowWidth(gather.getInput().getType()));
    for (int32_t column : order)
      taken.set(column);
    return taken.all() && order.size() == taken.size();
  }

  Value reorderWeight(Value value, Operation *user) {
    OpBuilder builder(user);
    return value.getDefiningOp<WeightOp>().withView(builder, builder.getAttr<GatheredAttr>(order));
  }

  void reorderInPlace(Operation *op) {
    llvm::SmallPtrSet<Operation *, 4> done;
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *producer = operand.get().getDefiningOp();
      if (isa_and_present<WeightOp>(producer))
        operand.set(reorderWeight(operand.get(), op));
      else if (!isa<LinearOp>(op) && done.insert(producer).second)
        reorderInPlace(producer);
    }
    Value result = op->getResult(0);
    result.setType(withRowShape(result.getType(), std::ssize(order)));
  }

  /// A norm's sums do not depend on the order. Other users keep the norm as it is.
  void moveBeforeNorm(Operation *norm) {
    OpBuilder builder(gather.getContext());
    builder.setInsertionPointAfter(gather);
    Operation *copy = builder.clone(*norm);
    gather.replaceAllUsesWith(copy->getResult(0));
    gather.getInputMutable().assign(norm->getOperand(0));
    copy->setOperand(0, gather);
    for (OpOperand &weight : copy->getOpOperands().drop_front())
      weight.set(reorderWeight(weight.get(), copy));
  }

  GatherColumnsOp gather;
  ArrayRef<int32_t> order;
};

struct FoldGathers : impl::FoldGathersBase<FoldGathers> {
  void runOnOperation() override {
    SmallVector<GatherColumnsOp> gathers;
    getOperation().walk([&](GatherColumnsOp gather) { gathers.push_back(gather); });
    for (GatherColumnsOp gather : gathers)
      GatherFolder(gather).run();
  }
};

} // namespace
} // namespace ingot::llm
