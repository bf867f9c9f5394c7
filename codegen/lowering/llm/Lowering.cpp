#include "codegen/lowering/llm/Lowering.h"

#include "codegen/lowering/llm/Kernels.h"

using namespace mlir;

#include "codegen/lowering/llm/Lowering.cpp.inc"

namespace ingot::kernel {
namespace {

/// Its users ask the program for its buffer.
template <class Op>
struct NoSteps : UnfusedLoweringInterface::ExternalModel<NoSteps<Op>, Op> {
  LogicalResult lower(Operation *, LlmProgram &) const { return success(); }
};

struct CacheModel : UnfusedLoweringInterface::ExternalModel<CacheModel, llm::CacheOp> {
  LogicalResult lower(Operation *op, LlmProgram &) const {
    if (!cast<llm::CacheOp>(op).getPlacement())
      return op->emitOpError("has no place in a page; run llm-plan-pages first");
    return success();
  }
};

struct CheckpointModel
    : UnfusedLoweringInterface::ExternalModel<CheckpointModel, llm::CheckpointOp> {
  LogicalResult lower(Operation *op, LlmProgram &program) const {
    auto checkpoint = cast<llm::CheckpointOp>(op);
    Value rows = checkpoint.getInput();
    program.checkpoint(checkpoint.getName(), program.buffer(rows), llm::rowWidth(rows.getType()));
    return success();
  }
};

struct RememberModel : UnfusedLoweringInterface::ExternalModel<RememberModel, llm::RememberOp> {
  LogicalResult lower(Operation *op, LlmProgram &program) const {
    auto remember = cast<llm::RememberOp>(op);
    DecoderEntryPoint &step = program.decoder;
    StripType strip = stripFor(program.target, remember.getInput().getType());
    LlmKernel kernel(program, op->getLoc(), Role::Other, threadsFor(program.target, strip));
    kernel.describe("remember");
    Value layout = kernel.placeStrip(strip, step.tokens);
    Value row = LoadOp::create(kernel, kernel.floatTile(layout), layout,
                               kernel.parameter(program.buffer(remember.getInput())));
    SmallVector<Value> operands = {row, kernel.parameter(step.remembered(strip.getWidth())),
                                   kernel.tokenRows(), kernel.size(step.tokens)};
    RememberOp::create(kernel, TypeRange(), operands).setAgain(remember.getAgain());
    kernel.launchStrips(strip, step.tokens);
    return success();
  }
};

} // namespace

void registerLoweringModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, llm::LlmDialect *) {
    attachCoreModels(*context);
    llm::attachToEach<NoSteps, llm::WeightOp, llm::ReshapeOp, llm::TapOp, llm::TappedOp>(*context);
    llm::RememberOp::attachInterface<RememberModel>(*context);
    llm::CacheOp::attachInterface<CacheModel>(*context);
    llm::CheckpointOp::attachInterface<CheckpointModel>(*context);
    attachRowModels(*context);
    attachTransferModels(*context);
  });
}

} // namespace ingot::kernel
