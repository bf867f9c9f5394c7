// Lowers a chain of row ops that has no linear layer or attention to join.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/TileBuilder.h"

using namespace mlir;

namespace ingot::kernel {

void lowerRows(LlmProgram &program, llm::FusionOp fusion) {
  if (fusion.getResults().empty())
    return;
  Type type = fusion.getResult(0).getType();
  StripType strip = stripFor(program.target, type);
  Dim rows = program.rowsOf(type);

  LlmKernel kernel(program, fusion.getLoc(), Role::Other, threadsFor(program.target, strip));
  TileBuilder tiles(kernel, fusion, kernel.placeStrip(strip, rows));
  for (Value result : fusion.getBody()->back().getOperands())
    tiles.storeIfResult(result);
  kernel.launchStrips(strip, rows);
}

} // namespace ingot::kernel
