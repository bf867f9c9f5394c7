// Computes each row op of the `llm` dialect as a tile.
//
// Operands are built in statements of their own, so that their order is the same with any compiler.
#include "codegen/lowering/llm/Kernels.h"
#include "codegen/lowering/llm/Lowering.h"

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

Value tileOf(llm::EmbeddingOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  kernel.describe("embed");
  Value table = kernel.parameter(kernel.program.matrix(op.getTable()));
  return EmbedOp::create(kernel, tiles.floats(), tiles.layout, table, kernel.tokenRows());
}

Value tileOf(llm::EmbeddingShareOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  kernel.describe("embed");
  Value table = kernel.parameter(kernel.program.matrix(op.getTable()));
  return EmbedShareOp::create(kernel, tiles.floats(), tiles.layout, table, kernel.tokenRows(),
                              op.getFirst());
}

Value tileOf(llm::PositionEmbeddingOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  kernel.describe("positions");
  Value table = kernel.parameter(kernel.program.matrix(op.getTable()));
  return EmbedPositionOp::create(kernel, tiles.floats(), tiles.layout, table, kernel.tokenRows());
}

Value tileOf(llm::ImageRowsOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  Value text = tiles.get(op.getInput());
  kernel.describe("images");
  Value images = kernel.parameter(kernel.program.decoder.imageRows(llm::rowWidth(op.getType())));
  return ImageRowsOp::create(kernel, tiles.floats(), text, images, kernel.tokenRows());
}

Value tileOf(llm::RecallOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  kernel.describe("recall");
  Value remembered =
      kernel.parameter(kernel.program.decoder.remembered(llm::rowWidth(op.getType())));
  Value input = op.getRows() ? kernel.parameter(kernel.program.buffer(op.getRows())) : Value();
  return RecallOp::create(kernel, tiles.floats(), tiles.layout, remembered, kernel.tokenRows(),
                          input);
}

Value tileOf(llm::OutputRowsOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  kernel.describe("gather");
  Value source = kernel.parameter(kernel.program.buffer(op.getInput()));
  return GatherOp::create(kernel, tiles.floats(), tiles.layout, source,
                          kernel.parameter(kernel.program.decoder.outputRows));
}

Value tileOf(llm::HadamardOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  Value input = tiles.get(op.getInput());
  kernel.describe("rotate");
  return HadamardOp::create(kernel, tiles.floats(), input, op.getSize());
}

Value tileOf(llm::GatherColumnsOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  Value columns = tiles.broadcast(kernel.program.table("input_order", op.getOrderAttr()));
  Value source = kernel.parameter(kernel.program.buffer(op.getInput()));
  kernel.describe("sort");
  return GatherColumnsOp::create(kernel, tiles.floats(), columns, source,
                                 llm::rowWidth(op.getInput().getType()));
}

Value tileOf(llm::ElementwiseOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
  auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) { return tiles.get(input); });
  auto type = kernel.getType<TileType>(tiles.layout.getType(), op.getType().getElementType());
  return mapRegion(kernel, type, inputs, op.getRegion());
}

Value normTile(TileBuilder &tiles, Value input, Value weight, const APFloat &epsilon) {
  LlmKernel &kernel = tiles.kernel;
  auto one = [&](ValueRange) { return kernel.floatConstant(1); };
  Value gain = weight ? tiles.get(weight) : kernel.mapFloats(input, one);
  kernel.describe("norm");
  return RmsNormOp::create(kernel, input.getType(), input, gain,
                           kernel.floatConstant(epsilon.convertToFloat()));
}

Value tileOf(llm::RmsNormOp op, TileBuilder &tiles) {
  return normTile(tiles, tiles.get(op.getInput()), op.getWeight(), op.getEpsilon());
}

Value tileOf(llm::LayerNormOp op, TileBuilder &tiles) {
  Value centered = CenterOp::create(tiles.kernel, tiles.floats(), tiles.get(op.getInput()));
  Value normed = normTile(tiles, centered, op.getWeight(), op.getEpsilon());
  return op.getBias() ? combine<arith::AddFOp>(tiles.kernel, normed, tiles.get(op.getBias()))
                      : normed;
}

Value tileOf(llm::SliceOp op, TileBuilder &tiles) {
  constexpr int64_t longestRun = 16;
  LlmKernel &kernel = tiles.kernel;
  LlmProgram &program = kernel.program;
  int64_t width = llm::rowWidth(op.getInput().getType());
  int64_t heads = llm::rowWidth(op.getType()) / op.getType().getShape().back();
  int64_t alignment = std::gcd(longestRun, width | op.getOffset() | op.getStride());
  Value source = kernel.parameter(program.buffer(op.getInput()));
  auto offset = kernel.getDenseI32ArrayAttr(static_cast<int32_t>(op.getOffset()));
  kernel.describe("slice");
  return SliceOp::create(kernel, tiles.floats(), tiles.layout, source,
                         kernel.parameter(program.table("slice_offset", offset)), width, heads,
                         op.getStride(), alignment);
}

Value tileOf(llm::RopeOp op, TileBuilder &tiles) {
  LlmKernel &kernel = tiles.kernel;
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

  Value input = tiles.get(op.getInput());
  Value stepTile =
      tiles.broadcast(kernel.program.table("rope_steps", kernel.getDenseI32ArrayAttr(steps)));
  kernel.describe("rope");
  Value turned = RopeOp::create(kernel, input.getType(), input, stepTile, kernel.tokenRows(),
                                op.getDims(), distance);
  if (op.getAmplitude().isExactlyValue(1))
    return turned;
  SmallVector<float> amplitudes(op.getDims(), op.getAmplitude().convertToFloat());
  amplitudes.resize(steps.size(), 1);
  Value table = kernel.program.table("rope_amplitudes", kernel.getDenseF32ArrayAttr(amplitudes));
  return combine<arith::MulFOp>(kernel, turned, tiles.broadcast(table));
}

template <class Op>
struct RowModel : RowLoweringInterface::ExternalModel<RowModel<Op>, Op> {
  Value buildTile(Operation *op, TileBuilder &tiles) const { return tileOf(cast<Op>(op), tiles); }
};

} // namespace

void attachRowModels(MLIRContext &context) {
  llm::attachToEach<RowModel, llm::EmbeddingOp, llm::EmbeddingShareOp, llm::PositionEmbeddingOp,
                    llm::ImageRowsOp, llm::OutputRowsOp, llm::HadamardOp, llm::GatherColumnsOp,
                    llm::ElementwiseOp, llm::RmsNormOp, llm::LayerNormOp, llm::SliceOp, llm::RopeOp,
                    llm::RecallOp>(context);
}

} // namespace ingot::kernel
