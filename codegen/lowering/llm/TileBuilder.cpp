#include "codegen/lowering/llm/TileBuilder.h"

#include "codegen/lowering/llm/EarlyRounding.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/IRMapping.h>

#include <cmath>
#include <numbers>
#include <numeric>

using namespace mlir;

namespace ingot::kernel {
namespace {

template <class Op>
Value combine(LlmKernel &kernel, Value left, Value right) {
  return kernel.mapFloats({left, right},
                          [&](ValueRange pair) { return Op::create(kernel, pair[0], pair[1]); });
}

} // namespace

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
  Value tile = op->getParentOp() == fusion ? compute(op) : read(value);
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

Value TileBuilder::compute(Operation *op) {
  LlmProgram &program = kernel.program;
  TileType floats = kernel.floatTile(layout);
  // Operands are built in statements of their own, so that their order is the same with any
  // compiler.
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](llm::EmbeddingOp embedding) {
        kernel.describe("embed");
        Value table = kernel.parameter(program.matrix(embedding.getTable()));
        return EmbedOp::create(kernel, floats, layout, table, kernel.tokenRows());
      })
      .Case([&](llm::EmbeddingShareOp embedding) {
        kernel.describe("embed");
        Value table = kernel.parameter(program.matrix(embedding.getTable()));
        return EmbedShareOp::create(kernel, floats, layout, table, kernel.tokenRows(),
                                    embedding.getFirst());
      })
      .Case([&](llm::ImageRowsOp op) {
        Value text = get(op.getInput());
        kernel.describe("images");
        Value images = kernel.parameter(program.decoder.imageRows(llm::rowWidth(op.getType())));
        return ImageRowsOp::create(kernel, floats, text, images, kernel.tokenRows());
      })
      .Case([&](llm::OutputRowsOp rows) {
        kernel.describe("gather");
        Value source = kernel.parameter(program.buffer(rows.getInput()));
        return GatherOp::create(kernel, floats, layout, source,
                                kernel.parameter(program.decoder.outputRows));
      })
      .Case([&](llm::PositionEmbeddingOp embedding) {
        kernel.describe("positions");
        Value table = kernel.parameter(program.matrix(embedding.getTable()));
        return EmbedPositionOp::create(kernel, floats, layout, table, kernel.tokenRows());
      })
      .Case([&](llm::RmsNormOp op) {
        return norm(get(op.getInput()), op.getWeight(), op.getEpsilon());
      })
      .Case([&](llm::LayerNormOp op) {
        Value centered = CenterOp::create(kernel, floats, get(op.getInput()));
        Value normed = norm(centered, op.getWeight(), op.getEpsilon());
        return op.getBias() ? combine<arith::AddFOp>(kernel, normed, get(op.getBias())) : normed;
      })
      .Case([&](llm::SliceOp op) { return slice(op); })
      .Case([&](llm::HadamardOp hadamard) {
        Value input = get(hadamard.getInput());
        kernel.describe("rotate");
        return HadamardOp::create(kernel, floats, input, hadamard.getSize());
      })
      .Case([&](llm::GatherColumnsOp gather) {
        Value columns = broadcast(program.table("input_order", gather.getOrderAttr()));
        Value source = kernel.parameter(program.buffer(gather.getInput()));
        kernel.describe("sort");
        return GatherColumnsOp::create(kernel, floats, columns, source,
                                       llm::rowWidth(gather.getInput().getType()));
      })
      .Case([&](llm::RopeOp op) { return rope(op); })
      .Case([&](llm::ElementwiseOp op) { return map(op); })
      .DefaultUnreachable("fusion admits no other op");
}

Value TileBuilder::map(llm::ElementwiseOp op) {
  auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) { return get(input); });
  auto type = kernel.getType<TileType>(layout.getType(), op.getType().getElementType());
  return mapRegion(kernel, type, inputs, op.getRegion());
}

Value TileBuilder::norm(Value input, Value weight, const APFloat &epsilon) {
  auto one = [&](ValueRange) { return kernel.floatConstant(1); };
  Value gain = weight ? get(weight) : kernel.mapFloats(input, one);
  kernel.describe("norm");
  return RmsNormOp::create(kernel, input.getType(), input, gain,
                           kernel.floatConstant(epsilon.convertToFloat()));
}

Value TileBuilder::slice(llm::SliceOp op) {
  constexpr int64_t longestRun = 16;
  LlmProgram &program = kernel.program;
  int64_t width = llm::rowWidth(op.getInput().getType());
  int64_t heads = llm::rowWidth(op.getType()) / op.getType().getShape().back();
  int64_t alignment = std::gcd(longestRun, width | op.getOffset() | op.getStride());
  Value source = kernel.parameter(program.buffer(op.getInput()));
  auto offset = kernel.getDenseI32ArrayAttr(static_cast<int32_t>(op.getOffset()));
  kernel.describe("slice");
  return SliceOp::create(kernel, kernel.floatTile(layout), layout, source,
                         kernel.parameter(program.table("slice_offset", offset)), width, heads,
                         op.getStride(), alignment);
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
  Value turned = RopeOp::create(kernel, input.getType(), input, stepTile, kernel.tokenRows(),
                                op.getDims(), distance);
  if (op.getAmplitude().isExactlyValue(1))
    return turned;
  SmallVector<float> amplitudes(op.getDims(), op.getAmplitude().convertToFloat());
  amplitudes.resize(steps.size(), 1);
  Value table = kernel.program.table("rope_amplitudes", kernel.getDenseF32ArrayAttr(amplitudes));
  return combine<arith::MulFOp>(kernel, turned, broadcast(table));
}

} // namespace ingot::kernel
