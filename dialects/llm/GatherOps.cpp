// Defines `llm.gather_columns`.
#include "dialects/llm/LlmDialect.h"

using namespace mlir;

namespace ingot::llm {

bool GatherColumnsOp::takesTile(OpOperand &) { return false; }

LogicalResult GatherColumnsOp::verify() {
  int64_t width = rowWidth(getInput().getType());
  for (int32_t column : getOrder())
    if (column < 0 || column >= width)
      return emitOpError() << "takes column " << column << " of a row of " << width;
  if (Type expected = withRowShape(getInput().getType(), std::ssize(getOrder()));
      getType() != expected)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

} // namespace ingot::llm
