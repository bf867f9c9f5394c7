#include "dialects/graph/Builder.h"

using namespace mlir;

namespace ingot::graph {
namespace {

/// A kernel takes each operand of a concatenation as an argument, so long ones become trees.
constexpr size_t maxConcatOperands = 16;

std::string placeholders(size_t count) {
  return "[" + llvm::join(SmallVector<StringRef>(count, "{}"), ", ") + "]";
}

Shape joined(ArrayRef<Dim> first, ArrayRef<Dim> second) {
  Shape both(first);
  llvm::append_range(both, second);
  return both;
}

} // namespace

double roundTo(Type element, double value) {
  APFloat number(value);
  bool inexact = false;
  number.convert(llvm::cast<FloatType>(element).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &inexact);
  return number.convertToDouble();
}

std::string elementName(Type element) {
  if (element.isInteger(1))
    return "bool";
  StringRef kind = element.isBF16()              ? "bfloat"
                   : element.isFloat()           ? "float"
                   : element.isUnsignedInteger() ? "uint"
                                                 : "int";
  return (kind + Twine(element.getIntOrFloatBitWidth())).str();
}

void Builder::refuse(const std::string &message) {
  if (!error)
    error = message;
}

void Builder::require(Dim condition, const std::string &message, ArrayRef<Dim> shown) {
  if (!condition.isValid() || !llvm::all_of(shown, [](Dim size) { return size.isValid(); }))
    return refuse("its sizes overflow 64 bits, or are too complex an expression");
  if (!required.insert(condition).second || always(condition))
    return;
  if (!never(condition)) {
    RequireOp::create(*this, condition, message, dimsAttr(getContext(), shown));
    return;
  }
  required.erase(condition);
  std::string text;
  StringRef rest = message;
  for (Dim size : shown) {
    auto [before, after] = rest.split("{}");
    text += before.str() + size.str();
    rest = after;
  }
  refuse(text + rest.str());
}

TensorType Builder::tensor(ArrayRef<Dim> shape, Type element) {
  if (std::ssize(shape) > maxRank)
    refuse("a tensor has more axes than the limit of " + std::to_string(maxRank));
  for (Dim size : shape)
    if (!size.asConstant() || size.getValue() < 0 || size.getValue() > maxElements)
      require(min(size, dim(maxElements) - size),
              "the shape " + placeholders(shape.size()) + " is impossible", shape);
  if (!count(shape).isValid())
    require(count(shape), "");
  return TensorType::get(shape, element);
}

void Builder::expectElement(Value value, Type element) {
  if (elementOf(value) != element)
    refuse("an operand is " + elementName(elementOf(value)) + " where " + elementName(element) +
           " is expected");
}

Value Builder::fill(double value, Type element, ArrayRef<Dim> shape) {
  if (element.isInteger())
    return fill(dim(static_cast<int64_t>(value)), element, shape);
  return FillOp::create(*this, tensor(shape, element), getF64FloatAttr(roundTo(element, value)));
}

Value Builder::fill(Dim value, Type element, ArrayRef<Dim> shape) {
  if (element.isFloat())
    return value.asConstant() ? fill(static_cast<double>(value.getValue()), element, shape)
                              : cast(fill(value, getI64Type(), shape), element);
  if (!value.isValid())
    require(value, "");
  return FillOp::create(*this, tensor(shape, element), value);
}

Value Builder::integers(ArrayRef<Dim> values, TensorType type) {
  if (!values.empty() && llvm::all_equal(values))
    return fill(values.front(), type.getElement(), type.getShape());
  return IntegersOp::create(*this, type, dimsAttr(getContext(), values));
}

Value Builder::iota(ArrayRef<Dim> shape, int64_t axis) {
  return IotaOp::create(*this, tensor(shape, getI64Type()), axis);
}

Value Builder::map(Function function, ArrayRef<Value> inputs) {
  Type element = elementOf(inputs.back());
  if (!accepts(function, element))
    refuse(stringifyEnum(function).str() + " is not defined on " + elementName(element));
  Shape shape;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    expectElement(input, function == Function::Select && index == 0 ? getI1Type() : element);
    shape = commonShape(shape, shapeOf(input));
  }
  auto operands = llvm::map_to_vector(inputs, [&](Value input) { return broadcast(input, shape); });
  return MapOp::create(*this, tensor(shape, isComparison(function) ? getI1Type() : element),
                       function, operands);
}

Value Builder::cast(Value input, Type element) {
  if (elementOf(input) == element)
    return input;
  return MapOp::create(*this, TensorType::get(shapeOf(input), element), Function::Cast, input);
}

Value Builder::choose(Value condition, Value then, Value otherwise) {
  expectElement(condition, getI1Type());
  return ChooseOp::create(*this, tensor(shapeOf(then), elementOf(then)), condition, then,
                          otherwise);
}

Value Builder::check(Value input, Value holds, StringRef message, ArrayRef<Dim> shown) {
  return CheckOp::create(*this, input.getType(), input, broadcast(holds, shapeOf(input)), message,
                         dimsAttr(getContext(), shown));
}

Shape Builder::commonShape(ArrayRef<Dim> first, ArrayRef<Dim> second) {
  if (first.size() < second.size())
    std::swap(first, second);
  Shape shape(first);
  for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(second))) {
    if (other.is(1) || (size.asConstant() && !size.is(1)))
      continue;
    size = size.is(1) || other.asConstant() ? other : max(size, other);
  }
  return shape;
}

Value Builder::broadcast(Value input, ArrayRef<Dim> shape) {
  ArrayRef<Dim> from = shapeOf(input);
  if (from == shape)
    return input;
  std::string message = "the shape " + placeholders(from.size()) + " does not broadcast to " +
                        placeholders(shape.size());
  if (from.size() > shape.size())
    require(dim(-1), message, joined(from, shape));
  for (auto [size, wanted] : llvm::zip(llvm::reverse(from), llvm::reverse(shape)))
    if (size != wanted && !size.is(1))
      require(max(equal(size, wanted), equal(size, dim(1))), message, joined(from, shape));

  TensorType type = tensor(shape, elementOf(input));
  if (auto filled = input.getDefiningOp<FillOp>())
    return FillOp::create(*this, type, filled.getValue());
  if (auto earlier = input.getDefiningOp<BroadcastOp>())
    input = earlier.getInput();
  if (from.size() < shape.size())
    input = reshape(input, joined(Shape(shape.size() - from.size(), dim(1)), shapeOf(input)));
  return input.getType() == type ? input : BroadcastOp::create(*this, type, input);
}

Value Builder::reshape(Value input, ArrayRef<Dim> shape) {
  ArrayRef<Dim> from = shapeOf(input);
  if (from == shape)
    return input;
  TensorType type = tensor(shape, elementOf(input));
  require(equal(count(from), count(shape)),
          "cannot reshape " + placeholders(from.size()) + " to " + placeholders(shape.size()),
          joined(from, shape));
  if (auto filled = input.getDefiningOp<FillOp>())
    return FillOp::create(*this, type, filled.getValue());
  if (auto earlier = input.getDefiningOp<ReshapeOp>())
    input = earlier.getInput();
  return input.getType() == type ? input : ReshapeOp::create(*this, type, input);
}

Value Builder::conform(Value input, ArrayRef<Dim> shape, StringRef what) {
  ArrayRef<Dim> from = shapeOf(input);
  std::string message = what.str() + " has the shape " + placeholders(from.size()) + ", but " +
                        placeholders(shape.size()) + " is expected";
  if (from.size() != shape.size())
    require(dim(-1), message, joined(from, shape));
  for (auto [size, wanted] : llvm::zip(from, shape))
    if (size != wanted)
      require(equal(size, wanted), message, joined(from, shape));
  return reshape(input, shape);
}

Value Builder::unsqueeze(Value input, int64_t axis) {
  Shape shape(shapeOf(input));
  shape.insert(shape.begin() + axis, dim(1));
  return reshape(input, shape);
}

Value Builder::transpose(Value input, ArrayRef<int64_t> permutation) {
  SmallVector<int64_t> axes(permutation);
  if (auto earlier = input.getDefiningOp<TransposeOp>()) {
    for (int64_t &axis : axes)
      axis = earlier.getPermutation()[axis];
    input = earlier.getInput();
  }
  if (llvm::is_sorted(axes))
    return input;
  auto shape = llvm::map_to_vector(axes, [&](int64_t axis) { return shapeOf(input)[axis]; });
  return TransposeOp::create(*this, tensor(shape, elementOf(input)), input, axes);
}

Value Builder::swapAxes(Value input, int64_t first, int64_t second) {
  auto axes = llvm::to_vector(llvm::seq(rankOf(input)));
  std::swap(axes[first], axes[second]);
  return transpose(input, axes);
}

Value Builder::slice(Value input, int64_t axis, Dim start, Dim size, Dim step) {
  Shape shape(shapeOf(input));
  step = step ? step : dim(1);
  if (start.is(0) && step.is(1) && size == shape[axis])
    return input;
  if (!(start + step).isValid())
    require(start + step, "");
  shape[axis] = size;
  return SliceOp::create(*this, tensor(shape, elementOf(input)), input, axis, start, step);
}

Value Builder::concat(ArrayRef<Value> inputs, int64_t axis) {
  if (inputs.size() > maxConcatOperands)
    return concat({concat(inputs.take_front(inputs.size() / 2), axis),
                   concat(inputs.drop_front(inputs.size() / 2), axis)},
                  axis);
  Shape shape(shapeOf(inputs.back()));
  Type element = elementOf(inputs.back());
  Dim total = dim(0);
  SmallVector<Value> parts;
  for (Value input : inputs) {
    expectElement(input, element);
    shape[axis] = shapeOf(input)[axis];
    total = total + shape[axis];
    if (!shape[axis].is(0))
      parts.push_back(conform(input, shape, "an operand"));
  }
  if (parts.size() <= 1)
    return parts.empty() ? inputs.back() : parts.front();
  shape[axis] = total;
  return ConcatOp::create(*this, tensor(shape, element), parts, axis);
}

Value Builder::gather(Value input, Value indices, int64_t axis) {
  if (!elementOf(indices).isInteger())
    expectElement(indices, getI64Type());
  ArrayRef<Dim> from = shapeOf(input);
  Shape shape = joined(joined(from.take_front(axis), shapeOf(indices)), from.drop_front(axis + 1));
  require(max(from[axis] - 1, -count(shape)), "it gathers from an empty axis");
  return GatherOp::create(*this, tensor(shape, elementOf(input)), input,
                          cast(indices, getI64Type()), axis);
}

Value Builder::reduce(Reduction kind, Value input, ArrayRef<int64_t> axes) {
  if (elementOf(input).isInteger(1) && kind != Reduction::Max && kind != Reduction::Min)
    refuse(stringifyEnum(kind).str() + " is not defined on bool");
  Shape shape(shapeOf(input));
  for (int64_t axis : axes)
    shape[axis] = dim(1);
  if (shapeOf(input) == ArrayRef(shape))
    return input;
  return ReduceOp::create(*this, tensor(shape, elementOf(input)), kind, input, axes);
}

Value Builder::matmul(Value left, Value right) {
  ArrayRef<Dim> first = shapeOf(left).take_back(2), second = shapeOf(right).take_back(2);
  expectElement(right, elementOf(left));
  require(equal(first[1], second[0]), "cannot multiply matrices of [{}, {}] and [{}, {}]",
          joined(first, second));
  Shape batch = commonShape(shapeOf(left).drop_back(2), shapeOf(right).drop_back(2));
  left = broadcast(left, joined(batch, first));
  right = reshape(broadcast(right, joined(batch, second)), joined(batch, {first[1], second[1]}));
  Shape shape = joined(batch, {first[0], second[1]});
  if (elementOf(left).isFloat())
    return MatMulOp::create(*this, tensor(shape, elementOf(left)), left, right);
  int64_t rank = std::ssize(shape);
  Value products = mul(unsqueeze(left, rank), unsqueeze(right, rank - 2));
  return reshape(reduce(Reduction::Sum, products, rank - 1), shape);
}

Value Builder::norm(NormKind kind, Value input, float epsilon) {
  if (!elementOf(input).isFloat())
    expectElement(input, getF32Type());
  return NormOp::create(*this, input.getType(), kind, input, APFloat(epsilon));
}

} // namespace ingot::graph
