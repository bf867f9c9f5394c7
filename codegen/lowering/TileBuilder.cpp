#include "codegen/lowering/TileBuilder.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/IRMapping.h>

#include <cmath>
#include <numbers>

using namespace mlir;

namespace ingot::kernel {

Value TileBuilder::get(Value value) {
  if (Value known = tiles.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  Value tile = op->getParentOp() == fusion ? compute(op) : read(value);
  return tiles[value] = tile;
}

void TileBuilder::storeIfResult(Value value) {
  for (auto [yielded, result] :
       llvm::zip(fusion.getBody()->back().getOperands(), fusion.getResults())) {
    if (yielded != value)
      continue;
    Value tile = get(value);
    StoreOp::create(kernel, tile, kernel.parameter(kernel.program.buffer(result)));
  }
}

Value TileBuilder::broadcast(Value buffer) {
  Type element = cast<BufferType>(buffer.getType()).getElement();
  return BroadcastOp::create(kernel, kernel.getType<TileType>(layout.getType(), element), layout,
                             kernel.parameter(buffer));
}

Value TileBuilder::read(Value value) {
  if (isa<llm::StoredType>(value.getType()))
    return broadcast(kernel.program.vector(value));
  Type element = cast<ShapedType>(value.getType()).getElementType();
  return LoadOp::create(kernel, kernel.getType<TileType>(layout.getType(), element), layout,
                        kernel.parameter(kernel.program.buffer(value)));
}

Value TileBuilder::compute(Operation *op) {
  ProgramBuilder &program = kernel.program;
  TileType floats = kernel.floatTile(layout);
  // Operands are built in statements of their own, so that their order is the same with any
  // compiler.
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](llm::EmbeddingOp embedding) {
        kernel.describe("embed");
        Value table = kernel.parameter(program.matrix(embedding.getTable()));
        return EmbedOp::create(kernel, floats, layout, table, kernel.tokenRows());
      })
      .Case([&](llm::OutputRowsOp rows) {
        kernel.describe("gather");
        Value source = kernel.parameter(program.buffer(rows.getInput()));
        return GatherOp::create(kernel, floats, layout, source,
                                kernel.parameter(program.input(Input::OutputRows)));
      })
      .Case([&](llm::RmsNormOp norm) {
        Value input = get(norm.getInput()), weight = get(norm.getWeight());
        kernel.describe("norm");
        return RmsNormOp::create(kernel, floats, input, weight,
                                 kernel.floatConstant(norm.getEpsilon().convertToFloat()));
      })
      .Case([&](llm::HadamardOp hadamard) {
        Value input = get(hadamard.getInput());
        kernel.describe("rotate");
        return HadamardOp::create(kernel, floats, input, hadamard.getSize());
      })
      .Case([&](llm::RopeOp op) { return rope(op); })
      .Case([&](llm::ElementwiseOp op) { return map(op); })
      .DefaultUnreachable("fusion admits no other op");
}

Value TileBuilder::map(llm::ElementwiseOp op) {
  auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) { return get(input); });
  kernel.describe("map");
  auto map = MapOp::create(
      kernel, kernel.getType<TileType>(layout.getType(), op.getType().getElementType()), inputs);
  IRMapping mapping;
  op.getRegion().cloneInto(&map.getRegion(), mapping);

  Operation &yield = map.getBody()->back();
  OpBuilder inside(&yield);
  YieldOp::create(inside, yield.getLoc(), yield.getOperands());
  yield.erase();
  return map;
}

Value TileBuilder::rope(llm::RopeOp op) {
  int64_t pairs = op.getDims() / 2;
  bool adjacent = op.getPairs() == llm::RopePairs::Adjacent;
  int64_t distance = adjacent ? 1 : pairs;
  SmallVector<int32_t> steps(op.getType().getDimSize(2));
  for (auto [pair, radians] : llvm::enumerate(op.getFrequencies())) {
    double turns = std::fmod(radians / (2 * std::numbers::pi), 1);
    auto step = static_cast<uint32_t>(std::llround(std::ldexp(turns, 32)));
    size_t first = adjacent ? 2 * pair : pair;
    steps[first] = static_cast<int32_t>(-step);
    steps[first + distance] = static_cast<int32_t>(step);
  }

  Value input = get(op.getInput());
  Value stepTile =
      broadcast(kernel.program.table("rope_steps", kernel.getDenseI32ArrayAttr(steps)));
  kernel.describe("rope");
  return RopeOp::create(kernel, input.getType(), input, stepTile, kernel.tokenRows(), op.getDims(),
                        distance);
}

} // namespace ingot::kernel
