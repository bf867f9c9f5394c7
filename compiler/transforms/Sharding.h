// The interface by which an op says how it is split across GPUs.
#pragma once

#include "compiler/transforms/Shares.h"

namespace ingot::llm {

/// The part of an operand that an op reads. For a weight, `shares` counts along `axis`.
struct Wanted {
  Shares shares;
  int64_t axis = 0;
};

/// One op, as every rank builds it. An op whose result is read in several ways has several.
struct SharedStep {
  mlir::Operation *op;
  /// The columns of the result.
  Shares shares;
  /// Whole, unless the op plans otherwise.
  llvm::SmallVector<Wanted> operands;
  /// Each rank has a term of the whole result, and an all-reduce adds them.
  bool reduces = false;
  /// The whole result is wanted too, so an all-gather follows.
  bool gathers = false;

  Wanted &of(mlir::OpOperand &operand) { return operands[operand.getOperandNumber()]; }
};

/// What one rank has of a step.
struct RankPart {
  mlir::OpBuilder &builder;
  const SharedStep &step;
  int64_t rank;
  /// Null for an operand of which the rank gets no columns.
  llvm::SmallVector<mlir::Value> operands;

  /// The first column of an operand that is shared out.
  int64_t firstOf(mlir::OpOperand &operand) const;
  mlir::Type resultType() const;
  /// The op with the rank's operands and result type. The caller removes those that are null.
  mlir::Operation *clone() const;
};

} // namespace ingot::llm

#include "compiler/transforms/Sharding.h.inc"

namespace ingot::llm {

/// A result's column reads that column of each operand, or its head does that head.
void planByColumns(SharedStep &step);

/// The model of an op that works column by column, or head by head.
template <class Op>
struct ShardsByColumns : ShardableOpInterface::ExternalModel<ShardsByColumns<Op>, Op> {
  MaybeGrain findGrain(mlir::Operation *op, const Grains &grains) const {
    return grains.common(op);
  }
  void planShare(mlir::Operation *, SharedStep &step) const { planByColumns(step); }
};

/// Gives the ops of the `llm` dialect their models.
void registerShardingModels(mlir::DialectRegistry &registry);

} // namespace ingot::llm
