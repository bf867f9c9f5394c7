// Verifies the ops that run a mixture of experts.
#include "dialects/kernel/KernelDialect.h"

using namespace mlir;

namespace ingot::kernel {

static LogicalResult verifyOneWave(Operation *op) {
  auto kernel = op->getParentOfType<FuncOp>();
  TargetAttr target = targetOf(op);
  if (!kernel || !target || static_cast<int64_t>(kernel.getThreads()) != target.getWaveSize())
    return op->emitOpError("needs a kernel of one wave");
  return success();
}

static LogicalResult verifyChoices(Operation *op, RoutesType routes) {
  if (routes.getChoices() > maxChoices)
    return op->emitOpError() << "holds each choice in a lane, so it cannot make "
                             << routes.getChoices() << "; the limit is " << maxChoices;
  return success();
}

LogicalResult RouteTokenOp::verify() {
  return success(succeeded(verifyOneWave(*this)) &&
                 succeeded(verifyChoices(*this, getRoutes().getType())));
}

LogicalResult RouteSlotOp::verify() { return verifyChoices(*this, getRoutes().getType()); }

LogicalResult ListSlotsOp::verify() { return verifyOneWave(*this); }

LogicalResult ExpertTileOp::verify() {
  TypeRange arguments = getBody()->getArgumentTypes();
  if (arguments.size() != 2 || !isa<MatMulType, ThinType>(arguments[0]) ||
      !arguments[1].isInteger(32))
    return emitOpError("needs a region that takes a matmul's layout and an i32");
  return success();
}

LogicalResult PickMatrixOp::verify() {
  llm::StoredType stack = getStack().getType().getWeight(), matrix = getType().getWeight();
  if (stack.getShape().size() != 3 || stack.getShape().drop_front() != matrix.getShape() ||
      stack.getFormat() != matrix.getFormat())
    return emitOpError() << "cannot find " << matrix << " in " << stack;
  if (getStack().getType().getScaled() != getType().getScaled())
    return emitOpError("needs a scaled matrix from a scaled stack, and from no other");
  if (getIndex() >= getCount())
    return emitOpError() << "cannot pick matrix " << getIndex() << " of an expert's " << getCount();
  return success();
}

} // namespace ingot::kernel
