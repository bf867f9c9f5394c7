// The lowering of each kind of fusion or transfer to the steps of a program.
#pragma once

#include "codegen/lowering/llm/Lowering.h"

namespace ingot::kernel {

void lowerRows(LlmProgram &program, llm::FusionOp fusion);
/// For an append that no attention of its function reads.
void lowerAppend(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerLinear(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerAttention(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerDeltaNet(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerExperts(LlmProgram &program, llm::FusionOp fusion);

/// Adds the entry point that commits a round, if the function has a delta net.
void addDeltaCommit(KernelTable &kernels, mlir::func::FuncOp function);

template <class Op, mlir::LogicalResult (*Lower)(LlmProgram &, llm::FusionOp)>
struct CoreModel : CoreLoweringInterface::ExternalModel<CoreModel<Op, Lower>, Op> {
  mlir::LogicalResult lowerFusion(mlir::Operation *, LlmProgram &program,
                                  llm::FusionOp fusion) const {
    return Lower(program, fusion);
  }
};

inline void attachCoreModels(mlir::MLIRContext &context) {
  llm::LinearOp::attachInterface<CoreModel<llm::LinearOp, lowerLinear>>(context);
  llm::AttentionOp::attachInterface<CoreModel<llm::AttentionOp, lowerAttention>>(context);
  llm::DeltaNetOp::attachInterface<CoreModel<llm::DeltaNetOp, lowerDeltaNet>>(context);
  llm::ExpertsOp::attachInterface<CoreModel<llm::ExpertsOp, lowerExperts>>(context);
}

/// Gives each input of an all-gather room for the widest rank's. It comes before any lowering.
void reserveShares(LlmProgram &program, mlir::func::FuncOp decoder);

void attachRowModels(mlir::MLIRContext &context);
void attachTransferModels(mlir::MLIRContext &context);

} // namespace ingot::kernel
