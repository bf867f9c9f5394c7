// The lowering of each kind of fusion or transfer to the steps of a program.
#pragma once

#include "codegen/lowering/llm/LlmProgram.h"

namespace ingot::kernel {

void lowerRows(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerLinear(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerAttention(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerDeltaNet(LlmProgram &program, llm::FusionOp fusion);
mlir::LogicalResult lowerExperts(LlmProgram &program, llm::FusionOp fusion);

/// Gives each input of an all-gather room for the widest rank's. It comes before any lowering.
void reserveShares(LlmProgram &program, mlir::func::FuncOp decoder);
/// An all-reduce, an all-gather, a send or a receive.
void lowerTransfer(LlmProgram &program, mlir::Operation &op);

} // namespace ingot::kernel
