// Verifies the ops of a decoder that is split across GPUs.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

LogicalResult WeightPartOp::verify() {
  StoredType whole = getWeight().getType();
  SmallVector<int64_t> shape(whole.getShape());
  ArrayRef<int64_t> ranges = getRanges();
  if (getAxis() >= shape.size() || ranges.size() % 2 != 0)
    return emitOpError() << "needs an axis of " << whole << ", and an end for each begin";
  int64_t size = std::exchange(shape[getAxis()], 0);
  bool cutsRows = getAxis() > 0 && getAxis() + 1 == shape.size();
  int64_t block = cutsRows ? whole.getBlockWeights() : 1;
  for (size_t index = 0; index < ranges.size(); index += 2) {
    int64_t begin = ranges[index], end = ranges[index + 1];
    if (begin < 0 || end <= begin || end > size)
      return emitOpError() << "takes " << begin << " to " << end << " of " << size;
    if (begin % block != 0 || (end % block != 0 && (end != size || index + 2 != ranges.size())))
      return emitOpError() << "cuts " << begin << " to " << end << " out of blocks of " << block;
    shape[getAxis()] += end - begin;
  }
  // A vector is decoded before it is cut.
  WeightType format = shape.size() == 1 ? WeightType::F32 : whole.getFormat();
  if (getType().getShape() != ArrayRef(shape) || getType().getFormat() != format)
    return emitOpError() << "gives " << nameOf(format) << " of the shape [" << shape << "], not "
                         << getType();
  return success();
}

LogicalResult AllGatherOp::verify() {
  Type input = getInput().getType();
  if (!llvm::is_contained(getWidths(), rowWidth(input)) || llvm::min_element(getWidths())[0] < 1)
    return emitOpError() << "needs positive widths, with its own " << rowWidth(input)
                         << " among them";
  if (Type expected = withRowShape(input, llvm::sum_of(getWidths(), int64_t{0}));
      getType() != expected)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

} // namespace ingot::llm
