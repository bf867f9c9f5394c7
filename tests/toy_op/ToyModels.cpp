// Says how `toy.running_sum` is split, interpreted and lowered.
#include "codegen/lowering/llm/Lowering.h"
#include "compiler/reference/Evaluation.h"
#include "compiler/transforms/Sharding.h"
#include "tests/toy_op/ToyDialect.h"

using namespace mlir;

namespace ingot::toy {
namespace {

struct Meaning : reference::EvaluableOpInterface::ExternalModel<Meaning, RunningSumOp> {
  Result<reference::Datum> evaluate(Operation *op, reference::Evaluation &run) const {
    auto sum = cast<RunningSumOp>(op);
    reference::Rows rows = run.get<reference::Rows>(sum.getInput());
    std::vector<float> decay = run.getVector(sum.getDecay());
    for (int64_t row = 1; row < rows.count; ++row)
      for (int64_t column = 0; column < rows.width; ++column)
        rows[row][column] += decay[column] * rows[row - 1][column];
    return rows;
  }
};

struct Lowering : kernel::CoreLoweringInterface::ExternalModel<Lowering, RunningSumOp> {
  LogicalResult lowerFusion(Operation *op, kernel::LlmProgram &program,
                            llm::FusionOp fusion) const {
    constexpr int64_t threads = 64;
    auto sum = cast<RunningSumOp>(op);
    int64_t width = llm::rowWidth(sum.getType());
    Value input = program.buffer(sum.getInput());
    kernel::LlmKernel scan(program, op->getLoc(), kernel::Role::Other, threads);
    scan.describe("running_sum");
    SmallVector<Value> operands = {input,
                                   program.vector(sum.getDecay()),
                                   program.state(sum.getPlacementAttr(), input.getType()),
                                   program.decoder.tokenRows,
                                   program.decoder.sequenceStarts,
                                   program.buffer(fusion.getResult(0))};
    for (Value &operand : operands)
      operand = scan.parameter(operand);
    auto call = ScanOp::create(scan, TypeRange(), operands);
    call.setWidth(width);
    call.setSlotBytes(sum.getPlacementAttr().getSlotBytes());
    scan.launch({program.decoder.sequences,
                 constantDim(op->getContext(), llvm::divideCeilSigned(width, threads))});
    return success();
  }
};

} // namespace

void attachModels(MLIRContext &context) {
  RunningSumOp::attachInterface<llm::ShardsByColumns<RunningSumOp>, Meaning, Lowering>(context);
}

} // namespace ingot::toy
