// Lowers a chain of row ops that has no linear layer or attention to join.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {

void lowerRows(LlmProgram &program, llm::FusionOp fusion) {
  if (fusion.getResults().empty())
    return;
  const Tuning &tuning = program.selection.tuning;
  auto type = cast<ShapedType>(fusion.getResult(0).getType());
  int64_t width = type.getShape().back(), heads = llm::rowWidth(type) / width;
  StripType strip = type.getRank() == 3 && width <= maxHeadSize ? tuning.headStrip(heads, width)
                                                                : tuning.rowStrip(heads, width);
  Dim rows = program.rowsOf(type);

  LlmKernel kernel(program, fusion.getLoc(), Role::Other, tuning.threadsFor(strip));
  TileBuilder tiles(kernel, fusion, kernel.placeStrip(strip, rows));
  for (Value result : fusion.getBody()->back().getOperands())
    tiles.storeIfResult(result);
  kernel.launchStrips(strip, rows);
}

} // namespace ingot::kernel
