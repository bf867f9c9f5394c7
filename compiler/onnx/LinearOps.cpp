// Imports matrix products, and the ops that dequantize.
#include "compiler/onnx/Matrices.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

Value linear(graph::Builder &builder, Value input, Value matrix) {
  ArrayRef<int64_t> sizes = cast<llm::StoredType>(matrix.getType()).getShape();
  Shape shape(shapeOf(input));
  shape.back() = builder.dim(sizes[1]);
  input = builder.conform(input, shape, "the first operand");
  shape.back() = builder.dim(sizes[0]);
  return LinearOp::create(builder, graph::TensorType::get(shape, elementOf(input)), input, matrix);
}

/// The rows of all leading axes share the one matrix, and so make one product.
Value multiplyRows(graph::Builder &builder, Value input, Value matrix) {
  Shape shape(shapeOf(input));
  input = builder.reshape(input, {builder.count(ArrayRef(shape).drop_back()), shape.back()});
  shape.back() = shapeOf(matrix).back();
  return builder.reshape(builder.matmul(input, matrix), shape);
}

Value times(graph::Builder &builder, Value x, double factor) {
  return factor == 1 ? x : builder.mul(x, builder.like(x, factor));
}

Result<Value> multiply(Node &node, Value left, Value right) {
  graph::Builder &builder = node.builder;
  if (rankOf(left) == 0 || rankOf(right) == 0)
    return fail("it cannot multiply a scalar");
  INGOT_ASSIGN(Value matrix, storedMatrix(node.import, right));
  if (matrix && elementOf(left) == elementOf(right))
    return linear(builder, left, matrix);
  auto view = right.getDefiningOp<TransposeOp>();
  if (rankOf(right) == 2 && node.import.dequantized.contains(view ? view.getInput() : right))
    return multiplyRows(builder, left, right);

  bool leftIsVector = rankOf(left) == 1, rightIsVector = rankOf(right) == 1;
  left = leftIsVector ? builder.unsqueeze(left, 0) : left;
  Value result = builder.matmul(left, rightIsVector ? builder.unsqueeze(right, 1) : right);
  Shape shape(shapeOf(result));
  if (leftIsVector)
    shape.erase(shape.end() - 2);
  if (rightIsVector)
    shape.pop_back();
  return builder.reshape(result, shape);
}

Result<Values> matMul(Node &node) {
  INGOT_ASSIGN(Value result, multiply(node, node.input(0), node.input(1)));
  return Values{result};
}

Result<Values> gemm(Node &node) {
  graph::Builder &builder = node.builder;
  INGOT_TRY(node.expectRank(1, 2));
  auto operand = [&](size_t index, std::string_view flag) {
    Value input = node.input(index);
    int64_t rank = rankOf(input);
    return node.flag(flag) && rank > 1 ? builder.swapAxes(input, rank - 2, rank - 1) : input;
  };
  Value left = operand(0, "transA");
  INGOT_ASSIGN(Value result, multiply(node, left, operand(1, "transB")));
  float alpha = node.number("alpha", 1), beta = node.number("beta", 1);
  auto isWhole = [](float factor) {
    return factor == std::trunc(factor) && std::abs(factor) < 0x1p31F;
  };
  if (elementOf(result).isInteger() && (!isWhole(alpha) || (node.input(2) && !isWhole(beta))))
    return fail("alpha is {} and beta {}, but integers need whole factors", alpha, beta);
  result = times(builder, result, alpha);
  if (node.input(2) && beta != 0)
    result = builder.add(result,
                         builder.broadcast(times(builder, node.input(2), beta), shapeOf(result)));
  return Values{result};
}

Result<Values> matMulNBits(Node &node) {
  // It permits a lower precision, which --activations chooses.
  node.ignore({"accuracy_level"});
  if (node.input(4))
    return fail("g_idx is not supported");
  if (node.flag("weight_prepacked"))
    return fail("a prepacked weight is not supported");
  if (rankOf(node.input(0)) == 0)
    return fail("it cannot multiply a scalar");
  Blocked sizes = {node.integer("N", 0), node.integer("K", 0), node.integer("bits", 4),
                   node.integer("block_size", 0)};
  INGOT_ASSIGN(Blocked matrix, readBlocked(node, sizes, {1, 2, 3}));
  graph::Builder &builder = node.builder;
  Value result = node.input(0);
  if (node.import.dequantizesExactly(elementOf(result))) {
    result = multiplyRows(builder, result,
                          builder.swapAxes(dequantizeExactly(node.import, matrix), 0, 1));
  } else {
    INGOT_ASSIGN(Packed packed, pack(node.import, matrix));
    result = times(builder, linear(builder, result, packed.weight), packed.factor);
  }
  return Values{node.input(5) ? builder.add(result, node.input(5)) : result};
}

Result<Values> gatherBlockQuantized(Node &node) {
  INGOT_TRY(node.expectRank(0, 2));
  INGOT_ASSIGN(int64_t gathered, Node::axis(node.integer("gather_axis", 0), 2));
  INGOT_ASSIGN(int64_t quantized, Node::axis(node.integer("quantize_axis", 1), 2));
  if (gathered != 0 || quantized != 1)
    return fail("only gather_axis 0 with quantize_axis 1 is supported");
  std::optional<NamedConstant> table = constantOf(node.import, node.input(0));
  bool nibbles = table && table->data.nibbles;
  if (nibbles && table->data.element.isUnsignedInteger() && !node.input(3))
    return fail("a table of uint4 needs zero points");
  int64_t bits = node.integer("bits", 4);
  ArrayRef<Dim> shape = shapeOf(node.input(0));
  Blocked sizes = {shape[0].getValue(), shape[1].getValue() * (nibbles || bits == 8 ? 1 : 2), bits,
                   node.integer("block_size", 128)};
  INGOT_ASSIGN(Blocked matrix, readBlocked(node, sizes, {0, 2, 3}));
  graph::Builder &builder = node.builder;
  Type element = elementOf(node.input(2));
  if (!node.import.isDecoder())
    return Values{builder.cast(
        builder.gather(dequantizeExactly(node.import, matrix), node.input(1), 0), element)};
  INGOT_ASSIGN(Packed packed, pack(node.import, matrix));
  auto type = graph::TensorType::get({shape[0], builder.dim(sizes.columns)}, element);
  Value rows = builder.gather(DecodeOp::create(builder, type, packed.weight), node.input(1), 0);
  return Values{times(builder, rows, packed.factor)};
}

Result<Values> dequantize(Node &node) {
  graph::Builder &builder = node.builder;
  Value codes = node.input(0);
  Type f32 = builder.getF32Type(), element = elementOf(node.input(1));
  if (int64_t code = node.integer("output_dtype", 0)) {
    INGOT_ASSIGN(element, node.import.elementType(code));
  }
  int64_t blockSize = node.integer("block_size", 0), axis = node.integer("axis", 1);
  if (blockSize < 0 || blockSize > maxElements)
    return fail("block_size is {}", blockSize);
  bool perTensor = typeOf(node.input(1)).getCount().is(1) && blockSize == 0;
  if (!perTensor) {
    INGOT_ASSIGN(axis, Node::axis(axis, rankOf(codes)));
  }

  auto spread = [&](Value parameter, StringRef what) {
    parameter = builder.cast(parameter, f32);
    if (perTensor)
      return builder.reshape(parameter, {});
    Dim size = shapeOf(codes)[axis];
    if (blockSize == 0) {
      Shape shape(rankOf(codes), builder.dim(1));
      shape[axis] = size;
      return builder.reshape(builder.conform(parameter, size, what), shape);
    }
    Shape shape(shapeOf(codes));
    shape[axis] = ceilDiv(size, blockSize);
    Value repeated = builder.unsqueeze(builder.conform(parameter, shape, what), axis + 1);
    Shape blocks(shapeOf(repeated));
    blocks[axis + 1] = builder.dim(blockSize);
    shape[axis] = shape[axis] * blockSize;
    repeated = builder.reshape(builder.broadcast(repeated, blocks), shape);
    return builder.slice(repeated, axis, builder.dim(0), size);
  };
  Value values = builder.cast(codes, f32);
  if (node.input(2))
    values = builder.sub(values, spread(node.input(2), "x_zero_point"));
  values = builder.cast(builder.mul(values, spread(node.input(1), "x_scale")), element);
  node.import.dequantized[values] = {codes, node.input(1), node.input(2),
                                     perTensor ? std::nullopt : std::optional(axis), blockSize};
  return Values{values};
}

} // namespace

std::vector<OpImporter> linearOps() {
  return {
      {"DequantizeLinear", 2, 3, dequantize},
      {"Gemm", 2, 3, gemm},
      {"MatMul", 2, 2, matMul},
      {"com.microsoft.GatherBlockQuantized", 3, 4, gatherBlockQuantized},
      {"com.microsoft.MatMulNBits", 3, 6, matMulNBits},
  };
}

} // namespace ingot::onnx
