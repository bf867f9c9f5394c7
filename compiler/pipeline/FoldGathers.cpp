#include "compiler/pipeline/FoldGathers.h"

#include "compiler/description/TensorViews.h"
#include "dialects/llm/LlmDialect.h"

#include <llvm/ADT/BitVector.h>

using namespace mlir;

namespace ingot {
namespace {

/// Bounds the recursion; an activation with its biases is a few ops deep.
constexpr int maxGatherDistance = 16;

bool isVector(Value value) {
  auto weight = value.getDefiningOp<llm::WeightOp>();
  return weight && weight.getType().getShape().size() == 1;
}

/// Whether the value's columns come from rows of weights, and nothing else sees them.
bool followsItsWeights(Value value, int depth = 0) {
  if (isVector(value))
    return true;
  if (depth == maxGatherDistance || !llvm::all_equal(value.getUsers()))
    return false;
  if (auto linear = value.getDefiningOp<llm::LinearOp>())
    return linear.getWeight().getDefiningOp<llm::WeightOp>() != nullptr;
  auto map = value.getDefiningOp<llm::ElementwiseOp>();
  if (!map)
    return false;
  SetVector<Value> inputs(llvm::from_range, map.getInputs());
  return llvm::all_of(inputs, [&](Value input) { return followsItsWeights(input, depth + 1); });
}

class GatherFolder {
public:
  GatherFolder(llm::GatherColumnsOp gather, Weights &weights)
      : gather(gather), order(gather.getOrder()), weights(weights) {}

  void run() {
    Operation *source = gather.getInput().getDefiningOp();
    if (followsItsWeights(gather.getInput())) {
      reorderInPlace(source);
      gather.replaceAllUsesWith(gather.getInput());
      gather.erase();
    } else if (isa_and_present<llm::NormOpInterface>(source) && isPermutation() &&
               llvm::all_of(source->getOperands().drop_front(), isVector)) {
      moveBeforeNorm(source);
    }
  }

private:
  bool isPermutation() {
    llvm::BitVector taken(llm::rowWidth(gather.getInput().getType()));
    for (int32_t column : order)
      taken.set(column);
    return taken.all() && order.size() == taken.size();
  }

  Value reorderWeight(Value value, Operation *user) {
    auto weight = value.getDefiningOp<llm::WeightOp>();
    std::string name = weight.getName().str();
    Tensor tensor = selectOutputs(weights.at(name), std::ssize(order),
                                  [order = order.vec()](int64_t output) { return order[output]; });
    for (int copy = 1; weights.contains(name); ++copy)
      name = fmt::format("{}.sorted{}", weight.getName().str(), copy);

    OpBuilder builder(user);
    auto type = llm::StoredType::get(builder.getContext(), tensor.type, tensor.shape);
    weights.emplace(name, std::move(tensor));
    return llm::WeightOp::create(builder, weight.getLoc(), type, name);
  }

  void reorderInPlace(Operation *op) {
    llvm::SmallPtrSet<Operation *, 4> done;
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *producer = operand.get().getDefiningOp();
      if (isa_and_present<llm::WeightOp>(producer))
        operand.set(reorderWeight(operand.get(), op));
      else if (!isa<llm::LinearOp>(op) && done.insert(producer).second)
        reorderInPlace(producer);
    }
    Value result = op->getResult(0);
    result.setType(llm::withRowShape(result.getType(), std::ssize(order)));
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

  llm::GatherColumnsOp gather;
  ArrayRef<int32_t> order;
  Weights &weights;
};

} // namespace

void foldGathers(ModuleOp module, Weights &weights) {
  SmallVector<llm::GatherColumnsOp> gathers;
  module.walk([&](llm::GatherColumnsOp gather) { gathers.push_back(gather); });
  for (llm::GatherColumnsOp gather : gathers)
    GatherFolder(gather, weights).run();
}

} // namespace ingot
