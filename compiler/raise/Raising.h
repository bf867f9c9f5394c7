// The steps of raising, and the searches that they share. A step may leave dead ops behind.
//
// Steps find candidates by looking around an op, and accept one only if its element formula is
// the one that they are after. So a search may be loose without being wrong.
#pragma once

#include "compiler/data/ModelData.h"
#include "compiler/raise/Elements.h"
#include "dialects/graph/Builder.h"

namespace ingot::raise {

void raiseNorms(GraphFacts &facts);
void raiseGelu(GraphFacts &facts);
void raiseAttention(GraphFacts &facts);
void groupHeads(GraphFacts &facts);
void raiseRope(GraphFacts &facts);
void recoverMasks(GraphFacts &facts);

/// Runs `work` on the module's graph, if it has one, and reports its error.
mlir::LogicalResult runOnGraph(mlir::ModuleOp module,
                               llvm::function_ref<Status(mlir::func::FuncOp, ModelData &)> work);
/// Fails if the data lacks a constant of the graph, as for a graph that was read from text.
Status requireConstants(mlir::func::FuncOp graph, const ModelData &data);

/// Whether the op only moves elements.
bool isView(mlir::Operation *op);
/// The map that computes `tensor` with this function, or null.
graph::MapOp definingMap(mlir::Value tensor, Function function);

/// `tensor`, then the nearest of those that it is computed from by maps and views.
llvm::SmallVector<mlir::Value> ancestorsOf(mlir::Value tensor, size_t limit);
/// `tensor`, then the nearest of those that maps and views compute from it.
llvm::SmallVector<mlir::Value> descendantsOf(mlir::Value tensor, size_t limit);

/// Erases the ops of a block whose results nothing needs.
void eraseDeadOps(mlir::Block &block);

/// A list that stays valid while ops are added.
template <class Op>
llvm::SmallVector<Op> allOps(const GraphFacts &facts) {
  return llvm::to_vector(mlir::func::FuncOp(facts.graph).getOps<Op>());
}

} // namespace ingot::raise
