#include "compiler/onnx/Matrices.h"

#include "support/weights/Blocks.h"
#include "support/weights/NarrowFloats.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {

std::optional<NamedConstant> constantOf(Import &import, Value tensor) {
  if (auto view = tensor.getDefiningOp<ReshapeOp>())
    tensor = view.getInput();
  if (auto weight = tensor.getDefiningOp<WeightOp>())
    return NamedConstant{weight.getName().str(), import.model.constants.at(weight.getName().str()),
                         tensor};
  std::optional<double> number = filledNumber(tensor);
  if (!number || !elementOf(tensor).isFloat() || !typeOf(tensor).getCount().is(1))
    return std::nullopt;
  auto owner = std::make_shared<float>(*number);
  return NamedConstant{
      fmt::format("={}", *number),
      {import.builder.getF32Type(), {1}, std::as_bytes(std::span(owner.get(), 1)), owner},
      tensor};
}

namespace {

/// The `llm.weight` for `key`, which is made once.
Result<Value> matrixFor(Import &import, const std::string &key, const std::string &name,
                        llvm::function_ref<Result<Tensor>()> make) {
  Value &matrix = import.matrices[key];
  if (matrix)
    return matrix;
  INGOT_ASSIGN(Tensor tensor, make());
  auto type = llm::StoredType::get(import.builder.getContext(), tensor.type, tensor.shape);
  bool isFree = import.model.constants.contains(name) && !import.model.weights.contains(name);
  std::string unique = isFree ? name : import.uniqueName(name);
  import.model.weights.emplace(unique, std::move(tensor));
  return matrix = llm::WeightOp::create(import.builder, type, unique);
}

bool fitsWeight(int64_t size) { return size >= 1 && size <= llm::maxWidth; }

/// Field `index` of 4 or 8 bits, as an unsigned code.
uint8_t fieldAt(const Constant &packed, int64_t bits, int64_t index) {
  auto byte = std::to_integer<uint8_t>(packed.bytes[index * bits / 8]);
  uint8_t field = bits == 8 ? byte : byte >> (index % 2 * 4) & 15;
  return packed.element.isUnsignedInteger() ? field : field ^ (1 << (bits - 1));
}

double zeroPoint(const Blocked &matrix, int64_t row, int64_t block) {
  if (!matrix.zeros)
    return 1 << (matrix.bits - 1);
  const Constant &zeros = matrix.zeros->data;
  if (zeros.element.isFloat())
    return zeros.numberAt(row * matrix.blocks() + block);
  return fieldAt(zeros, matrix.bits, row * matrix.zeroBytesPerRow() * 8 / matrix.bits + block);
}

/// `code` and `header` (the scale and the zero point) take a row and a column.
template <class Code, class Header>
Tensor groupedTensor(WeightType type, int64_t rows, int64_t columns, const Code &code,
                     const Header &header) {
  auto readRow = [=](int64_t row, std::span<std::byte> bytes) {
    UnpackedBlocks blocks;
    for (int64_t first = 0; first < columns; first += blockWeights(type)) {
      std::pair<float, float> numbers = header(row, first);
      blocks.headers.push_back({toF16(numbers.first), toF16(numbers.second)});
    }
    blocks.codes.resize(blocks.headers.size() * blockWeights(type));
    for (int64_t column = 0; column < columns; ++column)
      blocks.codes[column] = code(row, column);
    packGroups(type, blocks, bytes);
  };
  return {type, {rows, columns}, readRow};
}

/// The power of two by which to divide the scales for f16 to hold them; 1 for usual ones.
double factorOf(const Constant &scales) {
  double largest = 0;
  for (int64_t index = 0; index < scales.count(); ++index)
    largest = std::max(largest, std::abs(scales.numberAt(index)));
  bool fits =
      scales.element.isF16() || !std::isnormal(largest) || (largest >= 0x1p-13 && largest < 0x1p8);
  return fits ? 1 : std::ldexp(1.0, std::ilogb(largest));
}

/// The first scale that f16 changes by more than its usual rounding and by more than `slack`.
std::optional<double> scaleBeyondF16(const Constant &scales, double factor, double slack) {
  for (int64_t index = 0; index < scales.count(); ++index) {
    double scale = scales.numberAt(index) / factor;
    double error = std::abs(fromF16(toF16(static_cast<float>(scale))) - scale);
    if (std::isnan(error) || error > std::max(std::abs(scale) * 0x1p-11, slack))
      return scale * factor;
  }
  return std::nullopt;
}

Result<Tensor> toGrouped(const Blocked &matrix, double factor) {
  if (std::optional<double> scale = scaleBeyondF16(matrix.scales.data, factor, /*slack=*/0x1p-24))
    return fail("'{}' has the scale {}, which does not fit f16", matrix.scales.name, *scale);
  int64_t codesPerRow = matrix.blocks() * matrix.blockSize;
  return groupedTensor(
      *groupedType(matrix.bits, matrix.blockSize), matrix.rows, matrix.columns,
      [=](int64_t row, int64_t column) {
        return fieldAt(matrix.codes.data, matrix.bits, row * codesPerRow + column);
      },
      [=](int64_t row, int64_t column) {
        int64_t block = column / matrix.blockSize;
        return std::pair(matrix.scales.data.numberAt(row * matrix.blocks() + block) / factor,
                         zeroPoint(matrix, row, block));
      });
}

/// A dequantized matrix whose axis `inputAxis` is K, as an `llm.weight`. Null unless it is made of
/// constants, and its scales are the same along K for whole blocks of a grouped type.
Result<Value> dequantizedMatrix(Import &import, const Dequantized &source, int64_t inputAxis) {
  std::optional<NamedConstant> codes = constantOf(import, source.codes);
  std::optional<NamedConstant> scales = constantOf(import, source.scales);
  std::optional<NamedConstant> zeros =
      source.zeros ? constantOf(import, source.zeros) : std::nullopt;
  if (!codes || !scales || (source.zeros && !zeros) || !codes->data.element.isInteger(8) ||
      (source.axis == inputAxis) != (source.blockSize != 0) || scaleBeyondF16(scales->data, 1, 0))
    return Value();
  int64_t columns = shapeOf(source.codes)[inputAxis].getValue();
  int64_t rows = shapeOf(source.codes)[1 - inputAxis].getValue();
  int64_t bits = codes->data.nibbles ? 4 : 8, blockSize = source.blockSize;
  std::optional<WeightType> type = groupedType(bits, blockSize == 0 ? 128 : blockSize);
  if (!type || !fitsWeight(rows) || !fitsWeight(columns))
    return Value();

  int64_t offset = codes->data.element.isUnsignedInteger() ? 0 : 1 << (bits - 1);
  auto place = [=](int64_t row, int64_t column, int64_t width) {
    return inputAxis == 0 ? column * rows + row : row * width + column;
  };
  auto code = [=](int64_t row, int64_t column) {
    return codes->data.integerAt(place(row, column, columns)) + offset;
  };
  auto header = [=, perRow = source.axis.has_value()](int64_t row, int64_t column) {
    int64_t index = perRow ? row : 0;
    if (blockSize != 0)
      index = place(row, column / blockSize, llvm::divideCeilSigned(columns, blockSize));
    return std::pair(scales->data.numberAt(index),
                     (zeros ? zeros->data.integerAt(index) : 0) + offset);
  };
  return matrixFor(import, import.uniqueName("dequantized"), codes->name,
                   [&] { return groupedTensor(*type, rows, columns, code, header); });
}

/// The fields of each row of a constant, as `fieldAt` reads them, in f32.
Value unpackFields(Import &import, const NamedConstant &packed, int64_t bits, int64_t rows) {
  graph::Builder &builder = import.builder;
  int64_t columns = std::ssize(packed.data.bytes) / rows;
  Value &stored = import.matrices[fmt::format("bytes {} {}", rows, packed.name)];
  if (!stored)
    stored = import.constant(Constant{builder.getIntegerType(8, /*isSigned=*/false),
                                      {rows, columns},
                                      packed.data.bytes,
                                      packed.data.owner},
                             packed.name);
  Value bytes = builder.unsqueeze(stored, 2);
  if (!packed.data.element.isUnsignedInteger())
    bytes = builder.map(Function::Xor, {bytes, builder.like(bytes, bits == 8 ? 0x80 : 0x88)});
  if (bits == 4) {
    Value isHigh = builder.cast(builder.iota(builder.dim(2), 0), builder.getI1Type());
    Value high = builder.div(bytes, builder.like(bytes, 16));
    bytes =
        builder.where(isHigh, high, builder.map(Function::And, {bytes, builder.like(bytes, 15)}));
  }
  return builder.reshape(builder.cast(bytes, builder.getF32Type()),
                         {builder.dim(rows), builder.dim(columns * 8 / bits)});
}

} // namespace

Result<Blocked> readBlocked(Node &node, Blocked matrix, std::array<size_t, 3> inputs) {
  if (matrix.bits != 4 && matrix.bits != 8)
    return fail("bits is {}, but 4 or 8 is expected", matrix.bits);
  if (!llvm::is_contained({16, 32, 64, 128, 256}, matrix.blockSize))
    return fail("block_size is {}, but 16, 32, 64, 128 or 256 is expected", matrix.blockSize);
  if (!fitsWeight(matrix.rows) || !fitsWeight(matrix.columns))
    return fail("N is {} and K is {}, but each must be 1 to {}", matrix.rows, matrix.columns,
                llm::maxWidth);

  // `packedBytes` is 0 for an input that is never packed, and `floats` for one that always is.
  auto read = [&](size_t index, std::string_view what, int64_t packedBytes,
                  int64_t floats) -> Result<NamedConstant> {
    const std::string &name = node.definition.inputs[index];
    std::optional<NamedConstant> found = constantOf(node.import, node.input(index));
    if (!found)
      return fail("the {} '{}' must be a constant", what, name);
    bool isFloat = found->data.element.isFloat();
    int64_t size = isFloat ? found->data.count() : std::ssize(found->data.bytes);
    int64_t expected = matrix.rows * (isFloat ? floats : packedBytes);
    if (expected == 0 || (!isFloat && !found->data.element.isInteger(8)))
      return fail("the {} '{}' cannot be {}", what, name, elementName(found->data.element));
    ArrayRef<int64_t> shape = found->data.shape;
    if (size != expected || (shape.size() > 1 && shape.front() != matrix.rows))
      return fail("the {} '{}' has the shape [{}], but N = {}, K = {} and block_size = {} need {} "
                  "rows of {} {}",
                  what, name, fmt::join(shape, ", "), matrix.rows, matrix.columns, matrix.blockSize,
                  matrix.rows, expected / matrix.rows, isFloat ? "floats" : "bytes");
    return *found;
  };
  INGOT_ASSIGN(matrix.codes,
               read(inputs[0], "weight", matrix.blocks() * matrix.blockSize * matrix.bits / 8, 0));
  INGOT_ASSIGN(matrix.scales, read(inputs[1], "scales", 0, matrix.blocks()));
  if (node.input(inputs[2])) {
    INGOT_ASSIGN(matrix.zeros,
                 read(inputs[2], "zero_points", matrix.zeroBytesPerRow(), matrix.blocks()));
  }
  return matrix;
}

Result<Packed> pack(Import &import, const Blocked &matrix) {
  std::string key =
      fmt::format("{} {} {} {} {} {}\n{}\n{}\n{}", matrix.rows, matrix.columns, matrix.bits,
                  matrix.blockSize, matrix.codes.name.size(), matrix.scales.name.size(),
                  matrix.codes.name, matrix.scales.name, matrix.zeros ? matrix.zeros->name : "");
  Packed packed = {.factor = factorOf(matrix.scales.data)};
  INGOT_ASSIGN(packed.weight, matrixFor(import, key, matrix.codes.name,
                                        [&] { return toGrouped(matrix, packed.factor); }));
  return packed;
}

Value dequantizeExactly(Import &import, const Blocked &matrix) {
  graph::Builder &builder = import.builder;
  Dim rows = builder.dim(matrix.rows), blocks = builder.dim(matrix.blocks()),
      start = builder.dim(0);
  auto perBlock = [&](Value values) {
    return builder.reshape(builder.cast(values, builder.getF32Type()),
                           {rows, blocks, builder.dim(1)});
  };
  Value zeros = builder.fill(1 << (matrix.bits - 1), builder.getF32Type());
  if (matrix.zeros && matrix.zeros->data.element.isFloat())
    zeros = perBlock(matrix.zeros->tensor);
  else if (matrix.zeros)
    zeros = perBlock(builder.slice(unpackFields(import, *matrix.zeros, matrix.bits, matrix.rows), 1,
                                   start, blocks));
  Value codes = builder.reshape(unpackFields(import, matrix.codes, matrix.bits, matrix.rows),
                                {rows, blocks, builder.dim(matrix.blockSize)});
  Value levels = builder.sub(codes, zeros);
  Value values = builder.reshape(builder.mul(levels, perBlock(matrix.scales.tensor)),
                                 {rows, blocks * matrix.blockSize});
  return builder.slice(values, 1, start, builder.dim(matrix.columns));
}

Result<Value> storedMatrix(Import &import, Value right) {
  auto view = right.getDefiningOp<TransposeOp>();
  Value stored = view ? view.getInput() : right;
  if (rankOf(right) != 2 || !elementOf(right).isFloat() || elementOf(right).isF64() ||
      import.builder.error)
    return Value();
  if (auto found = import.dequantized.find(stored); found != import.dequantized.end())
    return import.dequantizesExactly(elementOf(right))
               ? Value()
               : dequantizedMatrix(import, found->second, view ? 1 : 0);
  auto weight = stored.getDefiningOp<WeightOp>();
  if (!weight)
    return Value();
  std::string name = weight.getName().str();
  const Constant &data = import.model.constants.at(name);
  if (!llvm::all_of(data.shape, fitsWeight))
    return Value();
  return matrixFor(import, (view ? "N" : "T") + name, view ? name : name + ".T",
                   [&] { return data.asTensor(/*transposed=*/!view); });
}

} // namespace ingot::onnx
