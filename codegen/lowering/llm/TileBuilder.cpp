#include "codegen/lowering/llm/TileBuilder.h"

#include "codegen/lowering/llm/EarlyRounding.h"
#include "codegen/lowering/llm/Lowering.h"

#include <mlir/IR/IRMapping.h>

using namespace mlir;

namespace ingot::kernel {

Value mapRegion(LlmKernel &kernel, TileType result, ValueRange tiles, Region &region) {
  kernel.describe("map");
  auto map = MapOp::create(kernel, result, tiles);
  IRMapping mapping;
  region.cloneInto(&map.getRegion(), mapping);

  Operation &yield = map.getBody()->back();
  OpBuilder inside(&yield);
  YieldOp::create(inside, yield.getLoc(), yield.getOperands());
  yield.erase();
  return map;
}

Value TileBuilder::get(Value value) {
  if (Value known = tiles.lookup(value))
    return known;
  Operation *op = value.getDefiningOp();
  Value tile =
      op->getParentOp() == fusion ? cast<RowLoweringInterface>(op).buildTile(*this) : read(value);
  return tiles[value] = tile;
}

void TileBuilder::storeIfResult(Value value) {
  for (auto [yielded, result] :
       llvm::zip(fusion.getBody()->back().getOperands(), fusion.getResults())) {
    if (yielded != value)
      continue;
    storeResult(kernel, layout, get(value), result);
  }
}

void TileBuilder::storeComputedResults(bool repeated) {
  for (auto [yielded, result] :
       llvm::zip(fusion.getBody()->back().getOperands(), fusion.getResults())) {
    Value tile = tiles.lookup(yielded);
    if (!tile)
      continue;
    Value buffer = kernel.parameter(kernel.program.buffer(result));
    if (repeated)
      StoreOnceOp::create(kernel, tile, buffer);
    else
      StoreOp::create(kernel, tile, buffer);
  }
}

Value TileBuilder::broadcast(Value buffer) {
  Type element = cast<BufferType>(buffer.getType()).getElement();
  return BroadcastOp::create(kernel, kernel.getType<TileType>(layout.getType(), element), layout,
                             kernel.parameter(buffer));
}

Value TileBuilder::read(Value value) {
  if (auto weight = dyn_cast<llm::StoredType>(value.getType())) {
    Value buffer = kernel.program.vector(value);
    if (weight.getShape().size() == 1)
      return broadcast(buffer);
    return BroadcastHeadsOp::create(kernel, kernel.floatTile(layout), layout,
                                    kernel.parameter(buffer));
  }
  Type element = cast<ShapedType>(value.getType()).getElementType();
  return LoadOp::create(kernel, kernel.getType<TileType>(layout.getType(), element), layout,
                        kernel.parameter(kernel.program.buffer(value)));
}

} // namespace ingot::kernel
