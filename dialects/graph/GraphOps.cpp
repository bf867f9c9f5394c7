// Verifiers of the `graph` dialect's ops. Each works out the result's type and compares.
#include "dialects/graph/GraphDialect.h"

using namespace mlir;

namespace ingot::graph {
namespace {

LogicalResult expect(Operation *op, Value value, ArrayRef<Dim> shape, Type element) {
  if (Type expected = TensorType::get(shape, element); value && value.getType() != expected)
    return op->emitOpError() << "needs " << expected << ", but has " << value.getType();
  return success();
}

/// The result has this shape, and the first operand's element type.
LogicalResult expectResult(Operation *op, ArrayRef<Dim> shape) {
  return expect(op, op->getResult(0), shape, elementOf(op->getOperand(0)));
}

LogicalResult expectAxis(Operation *op, Value tensor, uint64_t axis) {
  if (axis >= shapeOf(tensor).size())
    return op->emitOpError() << "has no axis " << axis << " in " << tensor.getType();
  return success();
}

LogicalResult expectRank(Operation *op, ValueRange tensors, int64_t rank) {
  for (Value tensor : tensors)
    if (rankOf(tensor) != rank)
      return op->emitOpError() << "needs a rank of " << rank << ", but has " << tensor.getType();
  return success();
}

LogicalResult expectFloatRows(Operation *op, Value tensor) {
  if (rankOf(tensor) == 0 || !elementOf(tensor).isFloat())
    return op->emitOpError() << "needs rows of floats, but has " << tensor.getType();
  return success();
}

Shape withSize(Value tensor, int64_t axis, Dim size) {
  Shape shape(shapeOf(tensor));
  shape[axis] = size;
  return shape;
}

} // namespace

LogicalResult DecodeOp::verify() {
  auto shape = llvm::map_to_vector(getWeight().getType().getShape(),
                                   [&](int64_t size) { return constantDim(getContext(), size); });
  return success(succeeded(expectFloatRows(*this, *this)) &&
                 succeeded(expect(*this, *this, shape, getType().getElement())));
}

LogicalResult FillOp::verify() {
  if (isa<FloatAttr>(getValue()) != getType().getElement().isFloat())
    return emitOpError("needs an f64 for floats, and a #size.dim for integers");
  return success();
}

LogicalResult IntegersOp::verify() {
  if (!getType().getCount().is(getValues().size()) || !getType().getElement().isInteger())
    return emitOpError("needs one integer for each element");
  return success();
}

LogicalResult IotaOp::verify() {
  if (failed(expectAxis(*this, *this, getAxis())))
    return failure();
  return expect(*this, *this, getType().getShape(), IntegerType::get(getContext(), 64));
}

LogicalResult MapOp::verify() {
  Function function = getFunction();
  if (getInputs().size() != operandCount(function))
    return emitOpError() << "needs " << operandCount(function) << " operands";
  Type element = elementOf(getInputs().back()), truth = IntegerType::get(getContext(), 1);
  if (!accepts(function, element))
    return emitOpError() << "cannot apply " << stringifyEnum(function) << " to " << element;
  for (auto [index, input] : llvm::enumerate(getInputs()))
    if (failed(expect(*this, input, getType().getShape(),
                      function == Function::Select && index == 0 ? truth : element)))
      return failure();
  if (function == Function::Cast)
    return success();
  return expect(*this, *this, getType().getShape(), isComparison(function) ? truth : element);
}

LogicalResult ChooseOp::verify() {
  ArrayRef<Dim> shape = getType().getShape();
  return failure(failed(expect(*this, getCondition(), {}, IntegerType::get(getContext(), 1))) ||
                 failed(expect(*this, getThen(), shape, getType().getElement())) ||
                 failed(expect(*this, getOtherwise(), shape, getType().getElement())));
}

LogicalResult CheckOp::verify() {
  ArrayRef<Dim> shape = shapeOf(getInput());
  return failure(failed(expect(*this, getHolds(), shape, IntegerType::get(getContext(), 1))) ||
                 failed(expectResult(*this, shape)));
}

LogicalResult BroadcastOp::verify() {
  if (failed(expectRank(*this, getInput(), getType().getRank())))
    return failure();
  for (auto [from, to] : llvm::zip(shapeOf(getInput()), getType().getShape()))
    if (from != to && from.asConstant() && to.asConstant() && !from.is(1))
      return emitOpError() << "cannot repeat an axis of " << from.str() << " to " << to.str();
  return expectResult(*this, getType().getShape());
}

LogicalResult ReshapeOp::verify() {
  if (never(equal(getInput().getType().getCount(), getType().getCount())))
    return emitOpError("changes the number of elements");
  return expectResult(*this, getType().getShape());
}

LogicalResult TransposeOp::verify() {
  auto axes = llvm::to_vector(llvm::seq(rankOf(getInput())));
  if (!std::ranges::is_permutation(getPermutation(), axes))
    return emitOpError("needs a permutation of its input's axes");
  return expectResult(*this, llvm::map_to_vector(getPermutation(), [&](int64_t axis) {
    return shapeOf(getInput())[axis];
  }));
}

LogicalResult SliceOp::verify() {
  if (failed(expectAxis(*this, getInput(), getAxis())) ||
      failed(expectAxis(*this, *this, getAxis())))
    return failure();
  return expectResult(*this, withSize(getInput(), getAxis(), getType().getShape()[getAxis()]));
}

LogicalResult ConcatOp::verify() {
  if (getInputs().empty())
    return emitOpError("needs an operand");
  if (failed(expectAxis(*this, *this, getAxis())) ||
      failed(expectRank(*this, getInputs(), getType().getRank())))
    return failure();
  Dim total = constantDim(getContext(), 0);
  for (Value input : getInputs()) {
    Dim size = shapeOf(input)[getAxis()];
    if (failed(expect(*this, input, withSize(*this, getAxis(), size), getType().getElement())))
      return failure();
    total = total + size;
  }
  return expectResult(*this, withSize(*this, getAxis(), total));
}

LogicalResult GatherOp::verify() {
  if (failed(expectAxis(*this, getInput(), getAxis())) ||
      failed(
          expect(*this, getIndices(), shapeOf(getIndices()), IntegerType::get(getContext(), 64))))
    return failure();
  Shape shape(shapeOf(getInput()).take_front(getAxis()));
  llvm::append_range(shape, shapeOf(getIndices()));
  llvm::append_range(shape, shapeOf(getInput()).drop_front(getAxis() + 1));
  return expectResult(*this, shape);
}

LogicalResult ReduceOp::verify() {
  ArrayRef<int64_t> axes = getAxes();
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end())
    return emitOpError("needs ascending axes");
  Shape shape(shapeOf(getInput()));
  for (int64_t axis : getAxes()) {
    if (failed(expectAxis(*this, getInput(), axis)))
      return failure();
    shape[axis] = constantDim(getContext(), 1);
  }
  return expectResult(*this, shape);
}

LogicalResult ScanOp::verify() {
  if (rankOf(getInput()) == 0 || elementOf(getInput()).isInteger(1))
    return emitOpError() << "needs rows of numbers, but has " << getInput().getType();
  return expectResult(*this, shapeOf(getInput()));
}

LogicalResult MatMulOp::verify() {
  int64_t rank = std::max<int64_t>(getType().getRank(), 2);
  if (failed(expectRank(*this, getOperands(), rank)) || failed(expectFloatRows(*this, getLeft())))
    return failure();
  Shape shape = withSize(getLeft(), rank - 1, shapeOf(getRight()).back()), right = shape;
  right[rank - 2] = shapeOf(getLeft()).back();
  return success(succeeded(expect(*this, getRight(), right, elementOf(getLeft()))) &&
                 succeeded(expectResult(*this, shape)));
}

LogicalResult LinearOp::verify() {
  if (failed(expectFloatRows(*this, getInput())))
    return failure();
  ArrayRef<int64_t> matrix = getWeight().getType().getShape();
  if (matrix.size() != 2 || !shapeOf(getInput()).back().is(matrix[1]))
    return emitOpError() << "cannot multiply " << getInput().getType() << " by "
                         << getWeight().getType();
  return expectResult(
      *this, withSize(getInput(), rankOf(getInput()) - 1, constantDim(getContext(), matrix[0])));
}

LogicalResult SoftmaxOp::verify() {
  return success(succeeded(expectFloatRows(*this, getInput())) &&
                 succeeded(expectResult(*this, shapeOf(getInput()))));
}

LogicalResult NormOp::verify() {
  return success(succeeded(expectFloatRows(*this, getInput())) &&
                 succeeded(expectResult(*this, shapeOf(getInput()))));
}

LogicalResult RopeOp::verify() {
  if (failed(expectRank(*this, getInput(), 4)) || failed(expectRank(*this, getCos(), 3)) ||
      failed(expectFloatRows(*this, getInput())))
    return failure();
  ArrayRef<Dim> shape = shapeOf(getInput());
  Dim pairs = shapeOf(getCos()).back();
  if (never(shape[3] - pairs * 2))
    return emitOpError("turns more elements than a head has");
  for (Value table : {getCos(), getSin()})
    if (failed(expect(*this, table, {shape[0], shape[2], pairs}, elementOf(getInput()))))
      return failure();
  return expectResult(*this, shape);
}

LogicalResult AppendOp::verify() {
  if (failed(expectRank(*this, {getPast(), getRows(), getResult()}, 4)))
    return failure();
  for (Value part : {getPast(), getRows()})
    if (failed(expect(*this, part, withSize(*this, 2, shapeOf(part)[2]), getType().getElement())))
      return failure();
  return expect(*this, getOffset(), getType().getShape()[0], IntegerType::get(getContext(), 64));
}

LogicalResult AttentionOp::verify() {
  if (failed(expectRank(*this, {getQueries(), getKeys(), getValues()}, 4)) ||
      failed(expectFloatRows(*this, getQueries())))
    return failure();
  if (getMask().contains(llm::MaskKind::Tensor) != static_cast<bool>(getVisible()))
    return emitOpError("needs a `visible` operand exactly if its mask has a `tensor` term");
  if (getMask().contains(llm::MaskKind::Spans) || getScore().getAlibi() != 0)
    return emitOpError("has neither spans nor ALiBi");
  if (getScoreRange() && getScoreRange()->size() != 2)
    return emitOpError("needs two numbers in its score_range");
  ArrayRef<Dim> queries = shapeOf(getQueries()), keys = shapeOf(getKeys());
  Dim valueSize = shapeOf(getValues())[3];
  Shape scores = withSize(getQueries(), 3, keys[2]);
  Type element = elementOf(getQueries()), index = IntegerType::get(getContext(), 64);
  // A bias and the sinks may be of any float type.
  auto floats = [&](Value tensor) {
    return tensor && elementOf(tensor).isFloat() ? elementOf(tensor) : element;
  };
  return failure(
      failed(expect(*this, getKeys(), {queries[0], keys[1], keys[2], queries[3]}, element)) ||
      failed(expect(*this, getValues(), withSize(getKeys(), 3, valueSize), element)) ||
      failed(expect(*this, getOffset(), queries[0], index)) ||
      failed(expect(*this, getKeyLength(), queries[0], index)) ||
      failed(expect(*this, getVisible(), scores, IntegerType::get(getContext(), 1))) ||
      failed(expect(*this, getBias(), scores, floats(getBias()))) ||
      failed(expect(*this, getSinks(), queries[1], floats(getSinks()))) ||
      failed(expectResult(*this, withSize(getQueries(), 3, valueSize))));
}

} // namespace ingot::graph
