// Defines `llm.delta_net`.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

bool DeltaNetOp::takesEpilogue() { return true; }

int64_t DeltaNetOp::getStateBytes() {
  int64_t matrices = getValueHeads() * getSize() * getSize();
  return (matrices + getTapCount() * rowWidth(getInput().getType())) * int64_t{sizeof(float)};
}

LogicalResult DeltaNetOp::verify() {
  RankedTensorType input = getInput().getType();
  if (input.getDimSize(2) != getSize() || getKeyHeads() < 1 ||
      input.getDimSize(1) != 2 * getKeyHeads() + getValueHeads())
    return emitOpError() << "needs " << getValueHeads() << " value heads of " << getSize()
                         << " after as many key heads as query heads, but got " << input;
  if (getValueHeads() % getKeyHeads() != 0)
    return emitOpError() << "cannot share " << getKeyHeads() << " key heads evenly among "
                         << getValueHeads() << " value heads";
  if (getTaps().getType().getShape() != ArrayRef{rowWidth(input), getTapCount()})
    return emitOpError() << "needs a row of taps for each of " << rowWidth(input)
                         << " channels, but got " << getTaps().getType();
  if (rowWidth(getDecay().getType()) != getValueHeads())
    return emitOpError() << "needs a decay and a rate for each of " << getValueHeads()
                         << " value heads, but got " << getDecay().getType();
  return success();
}

} // namespace ingot::llm
