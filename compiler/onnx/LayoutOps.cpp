// Imports the ops that make tensors and shapes, or rearrange elements without picking any out.
#include "compiler/onnx/Node.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

template <class T>
StoredTensor storedList(const std::vector<T> &values, std::vector<int64_t> shape) {
  constexpr int32_t floatCode = 1, int64Code = 7;
  auto owner = std::make_shared<std::vector<T>>(values);
  return {"", std::is_integral_v<T> ? int64Code : floatCode, std::move(shape),
          std::as_bytes(std::span(*owner)), owner};
}

Result<Values> constant(Node &node) {
  StoredTensor tensor;
  if (const auto *stored = node.find<StoredTensor>("value"))
    tensor = *stored;
  else if (const auto *integer = node.find<int64_t>("value_int"))
    tensor = storedList<int64_t>({*integer}, {});
  else if (const auto *number = node.find<float>("value_float"))
    tensor = storedList<float>({*number}, {});
  else if (const auto *integers = node.find<std::vector<int64_t>>("value_ints"))
    tensor = storedList(*integers, {std::ssize(*integers)});
  else if (const auto *numbers = node.find<std::vector<float>>("value_floats"))
    tensor = storedList(*numbers, {std::ssize(*numbers)});
  else
    return fail("only dense numbers are supported");
  INGOT_ASSIGN(Value value,
               node.import.constant(tensor, node.wants(0) ? node.definition.outputs[0] : ""));
  return Values{value};
}

/// A shape, which has no more axes than any tensor may.
Result<Shape> shapeOperand(Node &node, size_t index) {
  INGOT_ASSIGN(Shape shape, node.sizes(index));
  if (std::ssize(shape) > maxRank)
    return fail("{} axes are more than the limit of {}", shape.size(), maxRank);
  return shape;
}

Result<Values> constantOfShape(Node &node) {
  INGOT_ASSIGN(Shape shape, shapeOperand(node, 0));
  Value value = node.builder.fill(0.0, node.builder.getF32Type());
  if (const auto *stored = node.find<StoredTensor>("value")) {
    INGOT_ASSIGN(value, node.import.constant(*stored, node.definition.label()));
  }
  return Values{node.builder.broadcast(node.builder.reshape(value, {}), shape)};
}

Result<Values> shape(Node &node) {
  int64_t rank = rankOf(node.input(0));
  auto bound = [&](int64_t written) {
    return std::clamp<int64_t>(written < 0 ? written + rank : written, 0, rank);
  };
  int64_t start = bound(node.integer("start", 0));
  int64_t count = std::max<int64_t>(bound(node.integer("end", rank)) - start, 0);
  auto type = graph::TensorType::get(node.builder.dim(count), node.builder.getI64Type());
  return Values{node.builder.integers(shapeOf(node.input(0)).slice(start, count), type)};
}

Result<Values> size(Node &node) {
  return Values{node.builder.index(typeOf(node.input(0)).getCount())};
}

/// A bound of a Range, which for a float type must be a whole number.
Result<Dim> rangeBound(Node &node, size_t index) {
  Value bound = node.input(index);
  if (std::optional<double> number = filledNumber(bound); number && elementOf(bound).isFloat() &&
                                                          *number == std::trunc(*number) &&
                                                          std::abs(*number) <= maxElements)
    return node.builder.dim(static_cast<int64_t>(*number));
  if (auto input = dyn_cast<BlockArgument>(bound))
    return elementDim(bound.getContext(), inputName(input), 0);
  auto map = bound.getDefiningOp<MapOp>();
  if (map && map.getFunction() == Function::Cast && elementOf(bound).isFloat())
    node.inputs[index] = map.getInputs().front();
  Result<Shape> values = node.sizes(index);
  node.inputs[index] = bound;
  return values.map([](const Shape &found) { return found.front(); });
}

Result<Values> range(Node &node) {
  graph::Builder &builder = node.builder;
  INGOT_TRY(node.stashType());
  for (Value bound : node.inputs)
    if (bound && !typeOf(bound).getCount().is(1))
      return fail("its inputs must be scalars");
  auto scalar = [&](size_t index) { return builder.reshape(node.input(index), {}); };
  std::optional<double> first = filledNumber(scalar(0)), last = filledNumber(scalar(1)),
                        step = filledNumber(scalar(2));
  Dim count;
  if (first && last && step && elementOf(node.input(0)).isFloat()) {
    double steps = std::ceil((*last - *first) / *step);
    count = builder.dim(steps <= maxElements ? static_cast<int64_t>(std::max(steps, 0.0)) : -1);
  } else {
    INGOT_ASSIGN(Dim start, rangeBound(node, 0));
    INGOT_ASSIGN(Dim limit, rangeBound(node, 1));
    INGOT_ASSIGN(Dim delta, rangeBound(node, 2));
    builder.require(-equal(delta, builder.dim(0)) - 1, "its step is 0");
    Dim stride = max(delta, -delta);
    count = max(floorDiv(select(delta, limit - start, start - limit) + stride - 1, stride), 0);
  }
  // A 16-bit float cannot hold every index.
  Type element = elementOf(node.input(0)),
       wide = element.isF16() || element.isBF16() ? builder.getF32Type() : element;
  Value values = builder.cast(builder.iota(count, 0), wide);
  if (step != 1.0)
    values = builder.mul(values, builder.cast(scalar(2), wide));
  if (first != 0.0)
    values = builder.add(values, builder.cast(scalar(0), wide));
  return Values{builder.cast(values, element)};
}

Result<Values> reshape(Node &node) {
  graph::Builder &builder = node.builder;
  ArrayRef<Dim> from = shapeOf(node.input(0));
  INGOT_ASSIGN(Shape shape, shapeOperand(node, 1));
  bool zeroCopies = !node.flag("allowzero");
  Dim known = builder.dim(1), inferred = builder.dim(0);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    builder.require(size + 1, "a size is {}", size);
    if (zeroCopies && axis < from.size() && size != from[axis]) {
      // A size that is computed from other sizes stays as it is, so that equal ones are seen to be.
      if (size.is(0) || !always(size))
        size = select(equal(size, builder.dim(0)), from[axis], size);
      else if (!node.import.isDecoder())
        builder.require(max(size - 1, -from[axis]),
                        "a size is computed to be 0, which without allowzero would stand for {}",
                        from[axis]);
    }
    known = known * select(size, size, builder.dim(1));
    inferred = inferred + select(size, builder.dim(0), builder.dim(1));
  }
  builder.require(-inferred + 1, "more than one size is -1");
  Dim rest = floorDiv(builder.count(from), known);
  for (Dim &size : shape)
    size = select(size, size, rest);
  return Values{builder.reshape(node.input(0), shape)};
}

Result<Values> flatten(Node &node) {
  ArrayRef<Dim> from = shapeOf(node.input(0));
  int64_t axis = node.integer("axis", 1);
  if (axis != std::ssize(from)) {
    INGOT_ASSIGN(axis, Node::axis(axis, std::ssize(from)));
  }
  return Values{node.builder.reshape(node.input(0), {node.builder.count(from.take_front(axis)),
                                                     node.builder.count(from.drop_front(axis))})};
}

/// How many of `axes` are below `bound`.
Dim countBelow(ArrayRef<Dim> axes, Dim bound) {
  Dim zero = constantDim(bound.getContext(), 0), count = zero;
  for (Dim axis : axes)
    count = count + select(axis - bound, zero, zero + 1);
  return count;
}

Result<Values> squeeze(Node &node) {
  graph::Builder &builder = node.builder;
  ArrayRef<Dim> from = shapeOf(node.input(0));
  INGOT_ASSIGN(std::optional<Shape> written, node.list(1, "axes"));
  if (written)
    return Values{withoutAxes(builder, node.input(0), node.axes(*written, std::ssize(from)))};
  Shape shape;
  for (Dim size : from) {
    if (size.is(1))
      continue;
    builder.require(-equal(size, builder.dim(1)) - 1,
                    "it names no axes, so its rank would change when a size is {}", size);
    shape.push_back(size);
  }
  return Values{builder.reshape(node.input(0), shape)};
}

Result<Values> unsqueeze(Node &node) {
  graph::Builder &builder = node.builder;
  INGOT_ASSIGN(std::optional<Shape> written, node.list(1, "axes"));
  if (!written)
    return fail("it names no axes");
  Shape from(shapeOf(node.input(0))), shape;
  int64_t rank = std::ssize(from) + std::ssize(*written);
  if (rank > maxRank)
    return fail("{} axes are more than the limit of {}", rank, maxRank);
  Shape axes = node.axes(*written, rank);
  from.push_back(builder.dim(1));
  for (int64_t index = 0; index < rank; ++index) {
    Dim axis = builder.dim(index);
    shape.push_back(
        select(isAmong(axis, axes), builder.dim(1), pick(from, axis - countBelow(axes, axis))));
  }
  return Values{builder.reshape(node.input(0), shape)};
}

Result<Values> transpose(Node &node) {
  auto axes = llvm::to_vector(llvm::seq(rankOf(node.input(0))));
  std::vector<int64_t> permutation(axes.rbegin(), axes.rend());
  if (const auto *written = node.find<std::vector<int64_t>>("perm"))
    permutation = *written;
  if (!std::ranges::is_permutation(permutation, axes))
    return fail("[{}] is no permutation of {} axes", fmt::join(permutation, ", "), axes.size());
  return Values{node.builder.transpose(node.input(0), permutation)};
}

Result<Values> expand(Node &node) {
  INGOT_ASSIGN(Shape shape, shapeOperand(node, 1));
  return Values{node.builder.broadcast(node.input(0),
                                       node.builder.commonShape(shapeOf(node.input(0)), shape))};
}

Result<Values> tile(Node &node) {
  graph::Builder &builder = node.builder;
  INGOT_ASSIGN(Shape repeats, node.sizes(1));
  Value tensor = node.input(0);
  if (std::ssize(repeats) != rankOf(tensor))
    return fail("it has {} repeats for {} axes", repeats.size(), rankOf(tensor));
  for (auto [index, count] : llvm::enumerate(repeats)) {
    auto axis = static_cast<int64_t>(index);
    Shape shape(shapeOf(tensor)), repeated = shape;
    repeated.insert(repeated.begin() + axis, count);
    shape[axis] = shape[axis] * count;
    tensor = builder.reshape(builder.broadcast(builder.unsqueeze(tensor, axis), repeated), shape);
  }
  return Values{tensor};
}

Result<Values> concat(Node &node) {
  int64_t rank = rankOf(node.input(0));
  if (!node.find<int64_t>("axis"))
    return fail("it names no axis");
  INGOT_ASSIGN(int64_t axis, Node::axis(node.integer("axis", 0), rank));
  for (size_t index = 0; index < node.inputs.size(); ++index)
    INGOT_TRY(node.expectRank(index, rank));
  return Values{node.builder.concat(node.inputs, axis)};
}

} // namespace

Value withoutAxes(graph::Builder &builder, Value tensor, ArrayRef<Dim> axes) {
  ArrayRef<Dim> from = shapeOf(tensor);
  // For each axis that goes, the number of those before it that stay.
  auto places = llvm::map_to_vector(axes, [&](Dim axis) { return axis - countBelow(axes, axis); });
  for (Dim axis : axes)
    builder.require(equal(pick(from, axis), builder.dim(1)), "the axis {} has the size {}, not 1",
                    {axis, pick(from, axis)});
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(from) - std::ssize(axes); ++axis)
    shape.push_back(
        pick(from.slice(axis, axes.size() + 1), countBelow(places, builder.dim(axis + 1))));
  return builder.reshape(tensor, shape);
}

std::vector<OpImporter> layoutOps() {
  return {
      {"Concat", 1, anyNumber, concat},
      {"Constant", 0, 0, constant},
      {"ConstantOfShape", 1, 1, constantOfShape},
      {"Expand", 2, 2, expand},
      {"Flatten", 1, 1, flatten},
      {"Range", 3, 3, range},
      {"Reshape", 2, 2, reshape},
      {"Shape", 1, 1, shape},
      {"Size", 1, 1, size},
      {"Squeeze", 1, 2, squeeze},
      {"Tile", 2, 2, tile},
      {"Transpose", 1, 1, transpose},
      {"Unsqueeze", 1, 2, unsqueeze},
  };
}

} // namespace ingot::onnx
