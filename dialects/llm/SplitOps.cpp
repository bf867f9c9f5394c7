// Verifies the ops of a decoder that is split across GPUs.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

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
