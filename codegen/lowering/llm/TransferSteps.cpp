// Lowers the ops that exchange tensors with other ranks.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/Lowering.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

constexpr int64_t joinThreads = 512;

int64_t widestShare(llm::AllGatherOp gather) { return *llvm::max_element(gather.getWidths()); }

/// A collective takes as much from every rank, and leaves it rank after rank. A kernel then makes
/// rows of that.
void lowerAllGather(LlmProgram &program, llm::AllGatherOp gather) {
  Dim rows = program.rowsOf(gather.getType());
  Value shares = program.floats(widestShare(gather) * std::ssize(gather.getWidths()));
  program.transfer(Transfer::AllGather, rows * widestShare(gather) * sizeof(float),
                   {program.buffer(gather.getInput()), shares});

  LlmKernel kernel(program, gather.getLoc(), Role::Other, joinThreads);
  kernel.describe("join_shares");
  Value joined = kernel.parameter(program.buffer(gather));
  Value source = kernel.parameter(shares);
  JoinSharesOp::create(kernel, joined, source, kernel.size(rows), gather.getWidths());
  int64_t groups = llvm::divideCeil(llm::rowWidth(gather.getType()), joinThreads);
  kernel.launch({rows, program.dim(groups)});
}

struct AllGatherModel : UnfusedLoweringInterface::ExternalModel<AllGatherModel, llm::AllGatherOp> {
  LogicalResult lower(Operation *op, LlmProgram &program) const {
    lowerAllGather(program, cast<llm::AllGatherOp>(op));
    return success();
  }
};

template <class Op, Transfer Kind>
struct TransferModel : UnfusedLoweringInterface::ExternalModel<TransferModel<Op, Kind>, Op> {
  LogicalResult lower(Operation *op, LlmProgram &program) const {
    SmallVector<Value> tensors(op->getOperands());
    llvm::append_range(tensors, op->getResults());
    Type type = tensors.front().getType();
    program.transfer(
        Kind, program.rowsOf(type) * llm::rowBytes(type),
        llvm::map_to_vector(tensors, [&](Value tensor) { return program.buffer(tensor); }));
    return success();
  }
};

} // namespace

void reserveShares(LlmProgram &program, func::FuncOp decoder) {
  for (auto gather : decoder.getOps<llm::AllGatherOp>())
    program.setBuffer(gather.getInput(), program.floats(widestShare(gather)));
}

void attachTransferModels(MLIRContext &context) {
  llm::AllGatherOp::attachInterface<AllGatherModel>(context);
  llm::AllReduceOp::attachInterface<TransferModel<llm::AllReduceOp, Transfer::AllReduce>>(context);
  llm::SendOp::attachInterface<TransferModel<llm::SendOp, Transfer::Send>>(context);
  llm::ReceiveOp::attachInterface<TransferModel<llm::ReceiveOp, Transfer::Receive>>(context);
}

} // namespace ingot::kernel
