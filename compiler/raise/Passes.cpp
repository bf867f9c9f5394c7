#include "compiler/raise/Passes.h"

#include "compiler/raise/Raising.h"

#include <mlir/Transforms/Passes.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

struct Step {
  StringLiteral name;
  StringLiteral summary;
  void (*run)(GraphFacts &);
};

constexpr Step steps[] = {
    {"graph-raise-norms", "Raises RMS norms, layer norms and softmax", raiseNorms},
    {"graph-raise-gelu", "Raises GELU, in its exact and its tanh form", raiseGelu},
    {"graph-raise-attention", "Raises softmax(Q K) V with its score changes", raiseAttention},
    {"graph-group-heads", "Lets attention read keys and values unrepeated", groupHeads},
    {"graph-raise-rope", "Raises the rotation of queries and keys", raiseRope},
    {"graph-recover-masks", "Turns mask tensors into mask terms, by proof", recoverMasks},
};

class RaisingPass : public PassWrapper<RaisingPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RaisingPass)

  explicit RaisingPass(const Step &step) : step(step) {}

  StringRef getArgument() const override { return step.name; }
  StringRef getDescription() const override { return step.summary; }

  void runOnOperation() override {
    auto work = [&](func::FuncOp graph, ModelData &data) {
      GraphFacts facts(graph, data.constants);
      step.run(facts);
      eraseDeadOps(graph.front());
      return Status();
    };
    if (failed(runOnGraph(getOperation(), work)))
      signalPassFailure();
  }

private:
  const Step &step;
};

template <class Neighbours>
SmallVector<Value> search(Value start, size_t limit, Neighbours neighbours) {
  SetVector<Value, SmallVector<Value>> found;
  found.insert(start);
  for (size_t index = 0; index < found.size() && found.size() < limit; ++index)
    for (Value next : neighbours(found[index]))
      if (found.size() < limit)
        found.insert(next);
  return found.takeVector();
}

bool isTransparent(Operation *op) { return op && (isView(op) || isa<MapOp>(op)); }

} // namespace

LogicalResult runOnGraph(ModuleOp module, function_ref<Status(func::FuncOp, ModelData &)> work) {
  func::FuncOp graph = findGraph(module);
  if (!graph || graph.isExternal())
    return success();
  FailureOr<ModelData *> data = ModelData::open(module);
  if (failed(data))
    return failure();
  // The message names its node.
  if (Status status = work(graph, **data); !status)
    return emitError(UnknownLoc::get(module.getContext()), status.error().message);
  return success();
}

Status requireConstants(func::FuncOp graph, const ModelData &data) {
  for (WeightOp weight : graph.getOps<WeightOp>())
    if (!data.constants.contains(weight.getName().str()))
      return fail("the values of the constant '{}' are only in its ONNX file",
                  weight.getName().str());
  return {};
}

bool isView(Operation *op) {
  return isa_and_present<BroadcastOp, ReshapeOp, TransposeOp, SliceOp, ConcatOp>(op);
}

MapOp definingMap(Value tensor, Function function) {
  auto map = tensor.getDefiningOp<MapOp>();
  return map && map.getFunction() == function ? map : nullptr;
}

SmallVector<Value> ancestorsOf(Value tensor, size_t limit) {
  return search(tensor, limit, [](Value value) {
    Operation *op = value.getDefiningOp();
    return isTransparent(op) ? ValueRange(op->getOperands()) : ValueRange();
  });
}

SmallVector<Value> descendantsOf(Value tensor, size_t limit) {
  return search(tensor, limit, [](Value value) {
    SmallVector<Value> results;
    for (Operation *user : value.getUsers())
      if (isTransparent(user))
        results.push_back(user->getResult(0));
    return results;
  });
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

void addRaisingSteps(OpPassManager &passes) {
  for (const Step &step : steps) {
    passes.addPass(std::make_unique<RaisingPass>(step));
    passes.addPass(createCSEPass());
  }
}

void registerRaisingSteps() {
  for (const Step &step : steps)
    registerPass([&step] { return std::make_unique<RaisingPass>(step); });
}

} // namespace ingot::raise
