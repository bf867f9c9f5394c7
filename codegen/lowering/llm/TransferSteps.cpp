// Lowers the ops that exchange tensors with other ranks.
#include "codegen/lowering/llm/Kernels.h"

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

} // namespace

void reserveShares(LlmProgram &program, func::FuncOp decoder) {
  for (auto gather : decoder.getOps<llm::AllGatherOp>())
    program.setBuffer(gather.getInput(), program.floats(widestShare(gather)));
}

void lowerTransfer(LlmProgram &program, Operation &op) {
  if (auto gather = dyn_cast<llm::AllGatherOp>(op))
    return lowerAllGather(program, gather);
  SmallVector<Value> tensors(op.getOperands());
  llvm::append_range(tensors, op.getResults());
  Transfer kind = isa<llm::AllReduceOp>(op) ? Transfer::AllReduce
                  : isa<llm::SendOp>(op)    ? Transfer::Send
                                            : Transfer::Receive;
  Type type = tensors.front().getType();
  program.transfer(
      kind, program.rowsOf(type) * llm::rowBytes(type),
      llvm::map_to_vector(tensors, [&](Value tensor) { return program.buffer(tensor); }));
}

} // namespace ingot::kernel
