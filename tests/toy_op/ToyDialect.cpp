// Defines the `toy` dialect.
#include "tests/toy_op/ToyDialect.h"

using namespace mlir;
using namespace ingot::toy;

static const std::array<std::pair<StringRef, StringRef>, 1> embedded = {{
#include "tests/toy_op/RunningSum.inc"
}};

#include "tests/toy_op/ToyDialect.cpp.inc"
#define GET_OP_CLASSES
#include "tests/toy_op/ToyOps.cpp.inc"

void ToyDialect::initialize() {
  addOperations<RunningSumOp, ScanOp, UnfinishedOp>();
  attachModels(*getContext());
}

int64_t RunningSumOp::getStateBytes() { return llm::rowBytes(getType()); }

LogicalResult RunningSumOp::verify() {
  if (getDecay().getType().getShape() != getType().getShape().drop_front())
    return emitOpError("needs a decay for each column");
  return success();
}
