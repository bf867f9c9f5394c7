#include "codegen/lowering/llm/EarlyRounding.h"

#include "codegen/configure/LinearFusion.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

void storeRounded(LlmKernel &kernel, Value layout, Value tile, Prologue prologue, Value rounded) {
  if (prologue.rotation)
    tile = HadamardOp::create(kernel, tile.getType(), tile, prologue.rotation.getSize());
  Value squares;
  if (llm::RmsNormOp norm = prologue.norm) {
    float width = llm::rowWidth(norm.getType());
    squares = kernel.mapFloats(tile, [&](ValueRange x) {
      Value square = arith::MulFOp::create(kernel, x[0], x[0]);
      Value epsilon = kernel.floatConstant(norm.getEpsilon().convertToFloat());
      square = arith::AddFOp::create(kernel, square, epsilon);
      return arith::MulFOp::create(kernel, square, kernel.floatConstant(1 / width));
    });
    if (norm.getWeight()) {
      Value weight = BroadcastOp::create(kernel, tile.getType(), layout,
                                         kernel.parameter(kernel.program.vector(norm.getWeight())));
      tile = kernel.mapFloats({tile, weight}, [&](ValueRange pair) {
        return arith::MulFOp::create(kernel, pair[0], pair[1]);
      });
    }
  }
  StoreActivationsOp::create(kernel, tile, kernel.parameter(rounded), squares);
  kernel.describe("round");
}

/// Returns whether the prologue's fusion now has its input.
bool roundFor(LlmKernel &kernel, Value layout, Value tile, const Prologue &prologue) {
  LlmProgram &program = kernel.program;
  ConfigAttr config = findConfig(prologue.fusion, program.name(), "product");
  if (!config || !config.getInput() || config.getRounding() != Rounding::Early)
    return false;
  if (Value &rounded = program.roundedInputs[prologue.fusion]; !rounded) {
    auto type = cast<ActivationsType>(config.getInput());
    rounded = program.scratchRows(type, type.getRowBytes());
    storeRounded(kernel, layout, tile, prologue, rounded);
  }
  return true;
}

} // namespace

void storeResult(LlmKernel &kernel, Value layout, Value tile, Value result) {
  auto prologues = prologuesReading(result, kernel.program.mostTokens() == 1);
  bool servesAll = !prologues.empty();
  for (const std::optional<Prologue> &prologue : prologues)
    servesAll &= prologue && roundFor(kernel, layout, tile, *prologue);
  if (!servesAll)
    StoreOp::create(kernel, tile, kernel.parameter(kernel.program.buffer(result)));
}

} // namespace ingot::kernel
