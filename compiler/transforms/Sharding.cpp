#include "compiler/transforms/Sharding.h"

using namespace mlir;

#include "compiler/transforms/Sharding.cpp.inc"

namespace ingot::llm {

int64_t RankPart::firstOf(OpOperand &operand) const {
  return columnsOf(step.operands[operand.getOperandNumber()].shares, rank).front();
}

Type RankPart::resultType() const {
  Type type = step.op->getResult(0).getType();
  if (!step.shares)
    return type;
  int64_t columns = std::ssize(columnsOf(step.shares, rank));
  if (auto cache = dyn_cast<CacheType>(type))
    return CacheType::get(type.getContext(), cache.getK(), cache.getV(), columns / cache.getDim(),
                          cache.getDim());
  auto tensor = cast<ShapedType>(type);
  if (tensor.getRank() == 2)
    return withRowShape(type, columns);
  return withRowShape(type, {columns / tensor.getDimSize(2), tensor.getDimSize(2)});
}

Operation *RankPart::clone() const {
  Operation *local = builder.clone(*step.op);
  for (auto [operand, value] : llvm::zip_equal(local->getOpOperands(), operands))
    if (value)
      operand.set(value);
  if (step.shares)
    local->getResult(0).setType(resultType());
  return local;
}

void planByColumns(SharedStep &step) {
  auto heads = dyn_cast<ShapedType>(step.op->getResult(0).getType());
  for (auto [type, wanted] : llvm::zip(step.op->getOperandTypes(), step.operands)) {
    auto weight = dyn_cast<StoredType>(type);
    if (isa<ShapedType, CacheType>(type) || (weight && heads.getRank() == 2))
      wanted = {step.shares};
    else if (weight && weight.getShape().size() == 2)
      wanted = {headShares(step.shares, heads.getDimSize(2))};
  }
}

} // namespace ingot::llm
