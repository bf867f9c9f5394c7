// Defines `llm.experts`.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

static LogicalResult verifyShape(ExpertsOp op, StringRef name, TypedValue<StoredType> weight,
                                 ArrayRef<int64_t> shape) {
  if (weight && weight.getType().getShape() != shape)
    return op.emitOpError() << "needs `" << name << "` of the shape [" << shape << "], but got "
                            << weight.getType();
  return success();
}

static LogicalResult verifyShared(ExpertsOp op) {
  if (op.getShared().size() != ExpertsOp::SharedExpert::operands)
    return op.emitOpError("needs a router, gate, up and down for its shared expert");
  ExpertsOp::SharedExpert shared = op.getSharedExpert();
  int64_t width = rowWidth(op.getType()), hidden = shared.getHiddenWidth();
  return failure(failed(verifyShape(op, "shared router", shared.router, width)) ||
                 failed(verifyShape(op, "shared down", shared.down, {width, hidden})) ||
                 failed(verifyShape(op, "shared gate", shared.gate, {hidden, width})) ||
                 failed(verifyShape(op, "shared up", shared.up, {hidden, width})));
}

ExpertsOp::SharedExpert ExpertsOp::getSharedExpert() {
  auto part = [&](size_t index) { return cast<TypedValue<StoredType>>(getShared()[index]); };
  return {part(0), part(1), part(2), part(3)};
}

bool ExpertsOp::takesTile(OpOperand &) { return true; }

bool ExpertsOp::takesEpilogue() { return true; }

bool ExpertsOp::belongsToRank() { return getFirst().has_value(); }

/// Routers are left out: they multiply f32.
SmallVector<TypedValue<StoredType>> ExpertsOp::getMatrices() {
  SmallVector<TypedValue<StoredType>> matrices = {getGate(), getUpSource(), getDown()};
  if (hasShared()) {
    SharedExpert shared = getSharedExpert();
    matrices.append({shared.gate, shared.up, shared.down});
  }
  return matrices;
}

LogicalResult ExpertsOp::verify() {
  if (hasOutputRows(getType()))
    return emitOpError("needs a row for every token, but has only output rows");
  int64_t count = getCount(), width = rowWidth(getType()), hidden = getHiddenWidth();
  int64_t routed = getRoutedCount();
  if (count > routed || getFirst().value_or(0) > static_cast<uint64_t>(routed - count))
    return emitOpError() << "cannot hold " << count << " of " << routed << " experts from "
                         << getFirstAttr().getInt() << " on";
  if (failed(verifyShape(*this, "down", getDown(), {count, width, hidden})) ||
      failed(
          verifyShape(*this, "gate", getGate(), {count, getUp() ? hidden : 2 * hidden, width})) ||
      failed(verifyShape(*this, "up", getUp(), {count, hidden, width})) ||
      failed(verifyShape(*this, "router", getRouter(), {routed, width})) ||
      failed(verifyShape(*this, "scales", getScales(), routed)) ||
      (hasShared() && failed(verifyShared(*this))))
    return failure();
  if (int64_t choices = getChoicesAttr().getInt(); choices < 1 || choices > routed)
    return emitOpError() << "cannot choose " << choices << " of " << routed << " experts";

  Type f32 = getType().getElementType();
  auto yield = getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  if (!llvm::equal(getBody()->getArgumentTypes(), ArrayRef{f32, f32}) || !yield ||
      !llvm::equal(yield.getOperandTypes(), ArrayRef(f32)))
    return emitOpError("needs a region that takes two f32 and yields one");
  return success();
}

LogicalResult ExpertsOp::verifyRegions() { return verifyScalarOps(*getBody()); }

} // namespace ingot::llm
