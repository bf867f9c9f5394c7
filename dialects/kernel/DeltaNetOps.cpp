// Verifies the ops that run a gated delta net.
#include "dialects/kernel/KernelDialect.h"

using namespace mlir;

namespace ingot::kernel {

/// A lane loads 16 bytes at a time.
static constexpr int64_t floatsPerLoad = 4;

StripType DeltaStateType::getStepStrip() const {
  return StripType::get(getContext(), getValueHeads(), getSize(),
                        getSize() / dev::columnsInDecode * dev::lanesPerColumn, 1);
}

StripType DeltaStateType::getInputStrip() const {
  return StripType::get(getContext(), 2 * getKeyHeads() + getValueHeads(), getSize(),
                        dev::lanesPerColumn,
                        std::min(floatsPerLoad, getSize() / dev::lanesPerColumn));
}

static LogicalResult verifyStrip(Operation *op, StripType found, StripType expected) {
  if (found != expected)
    return op->emitOpError() << "needs " << expected << " for its state, but has " << found;
  return success();
}

LogicalResult DeltaStepOp::verify() {
  return verifyStrip(*this, getLayout().getType(), getState().getType().getStepStrip());
}

LogicalResult ConvolveOp::verify() {
  return verifyStrip(*this, getLayout().getType(), getState().getType().getInputStrip());
}

LogicalResult DeltaScanOp::verify() {
  auto kernel = (*this)->getParentOfType<FuncOp>();
  uint64_t groupColumns = kernel ? kernel.getThreads() / dev::lanesPerColumn * getColumns() : 0;
  if (groupColumns == 0 || getState().getType().getSize() % groupColumns != 0)
    return emitOpError() << "needs workgroups that share a head's "
                         << getState().getType().getSize() << " columns evenly";
  return success();
}

} // namespace ingot::kernel
