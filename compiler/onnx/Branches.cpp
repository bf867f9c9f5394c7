#include "compiler/onnx/Branches.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

/// Keeps an op from being merged with an equal one elsewhere, whose sizes may fit when its own
/// do not.
constexpr StringLiteral branchAttribute = "graph.branch";

struct Branch : BranchBody {
  /// Whether the branch is taken and its sizes fit. Null if they always do.
  Value runs;
};

/// Moves the requirements into a scalar that fails the run only when it is read.
Value checkLazily(graph::Builder &builder, ArrayRef<RequireOp> requirements, Value allFit) {
  // Of several faults the last is reported, and that should be the first requirement's.
  for (RequireOp requirement : llvm::reverse(requirements)) {
    builder.setLoc(requirement.getLoc());
    Dim condition = requirement.getCondition();
    Value fits =
        builder.fill(select(condition, builder.dim(1), builder.dim(0)), builder.getI1Type());
    allFit =
        builder.check(builder.map(Function::And, {allFit, fits}), fits, requirement.getMessage(),
                      Shape(requirement.getShown().getAsRange<Dim>()));
    builder.forget(condition);
    requirement.erase();
  }
  return allFit;
}

Result<Branch> isolate(Import &import, Value condition, bool isFirst,
                       function_ref<Result<BranchBody>(bool)> importBranch) {
  graph::Builder &builder = import.builder;
  Location location = builder.getLoc();
  Type truth = builder.getI1Type();
  Value no = builder.fill(0.0, truth), yes = builder.fill(1.0, truth);
  Operation *start = builder.fill(0.0, truth).getDefiningOp();
  INGOT_ASSIGN(BranchBody body, importBranch(isFirst));
  Branch branch = {std::move(body)};

  SmallVector<RequireOp> requirements;
  for (Operation *op = start; op; op = op->getNextNode())
    if (auto requirement = dyn_cast<RequireOp>(op))
      requirements.push_back(requirement);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(start);
  builder.setLoc(location);
  Value canFit = branch.misfit.empty() ? yes : builder.check(no, no, branch.misfit);
  Value allFit = checkLazily(builder, requirements, canFit);
  builder.setLoc(location);
  if (allFit != yes)
    branch.runs = builder.choose(condition, isFirst ? allFit : no, isFirst ? no : allFit);

  StringAttr name = builder.getStringAttr(import.uniqueName("branch"));
  for (Operation *op = yes.getDefiningOp(); op; op = op->getNextNode())
    if (!op->hasAttr(branchAttribute))
      op->setAttr(branchAttribute, name);
  return branch;
}

} // namespace

Result<Values> importBranches(Import &import, Value condition,
                              function_ref<Result<BranchBody>(bool)> importBranch) {
  graph::Builder &builder = import.builder;
  auto build = [&](bool isFirst) -> Result<Branch> {
    if (import.isDecoder())
      return importBranch(isFirst).map([](const BranchBody &body) { return Branch{body}; });
    return isolate(import, condition, isFirst, importBranch);
  };
  INGOT_ASSIGN(Branch first, build(true));
  INGOT_ASSIGN(Branch second, build(false));
  if (!first.misfit.empty() && !second.misfit.empty()) {
    builder.error = first.misfit;
    return Values();
  }
  auto zerosLike = [&](Value like) {
    return like ? builder.fill(0.0, elementOf(like), shapeOf(like)) : like;
  };
  if (!first.misfit.empty())
    first.outputs = llvm::map_to_vector(second.outputs, zerosLike);
  if (!second.misfit.empty())
    second.outputs = llvm::map_to_vector(first.outputs, zerosLike);

  Values outputs;
  for (auto [then, otherwise] : llvm::zip(first.outputs, second.outputs)) {
    if (!then || !otherwise || then.getType() != otherwise.getType())
      return fail("its condition is not known at compile time, so its branches must give the "
                  "same shapes and types");
    if (second.runs)
      otherwise = builder.choose(second.runs, otherwise, zerosLike(then));
    outputs.push_back(import.isDecoder()
                          ? builder.where(condition, then, otherwise)
                          : builder.choose(first.runs ? first.runs : condition, then, otherwise));
  }
  return outputs;
}

} // namespace ingot::onnx
