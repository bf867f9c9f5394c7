#include "compiler/graph/Evaluator.h"

#include "compiler/graph/ScalarMath.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::graph {
namespace {

constexpr int maxDepth = 64;
constexpr int maxSteps = 4096;

using Index = SmallVector<int64_t, 4>;

/// Absent where it depends on a symbolic size.
std::optional<int64_t> flatten(ArrayRef<int64_t> index, ArrayRef<Dim> shape) {
  int64_t flat = 0;
  for (auto [position, size] : llvm::zip(index, shape)) {
    if (flat != 0 && !size.asConstant())
      return std::nullopt;
    flat = flat * size.getValue() + position;
  }
  return flat;
}

std::optional<Index> unflatten(int64_t flat, ArrayRef<Dim> shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0 && flat != 0;) {
    if (llvm::all_of(shape.take_front(axis), [](Dim size) { return size.is(1); })) {
      index[axis] = flat;
      break;
    }
    if (!shape[axis].asConstant() || shape[axis].is(0))
      return std::nullopt;
    index[axis] = flat % shape[axis].getValue();
    flat /= shape[axis].getValue();
  }
  return index;
}

} // namespace

std::optional<Scalar> Evaluator::element(Value tensor, ArrayRef<int64_t> index) {
  steps = depth == 0 ? 0 : steps + 1;
  if (depth == maxDepth || steps > maxSteps)
    return std::nullopt;
  // An op whose `graph.require` will fail may ask for an element that does not exist.
  for (auto [position, size] : llvm::zip(index, shapeOf(tensor)))
    if (position < 0 || (size.asConstant() && position >= size.getValue()))
      return std::nullopt;
  ++depth;
  std::optional<Scalar> value = compute(tensor, index);
  --depth;
  return value;
}

std::optional<Scalar> Evaluator::compute(Value tensor, ArrayRef<int64_t> index) {
  MLIRContext *context = tensor.getContext();
  Type type = elementOf(tensor);
  std::optional<int64_t> flat = flatten(index, shapeOf(tensor));
  if (auto input = dyn_cast<BlockArgument>(tensor)) {
    std::optional<int64_t> count = typeOf(input).getCount().asConstant();
    if (!readsInputs || !type.isInteger() || !count || *count > maxFoldedElements)
      return std::nullopt;
    Dim value = elementDim(context, inputName(input), *flat);
    return Scalar{type.isInteger(1) ? min(max(value, 0), 1) : value};
  }

  using Found = std::optional<Scalar>;
  return TypeSwitch<Operation *, Found>(tensor.getDefiningOp())
      .Case([&](FillOp) {
        return type.isFloat() ? Scalar{.number = *filledNumber(tensor)} : Scalar{filledDim(tensor)};
      })
      .Case([&](IntegersOp list) { return Scalar{cast<Dim>(list.getValues()[*flat])}; })
      .Case([&](IotaOp iota) { return Scalar{constantDim(context, index[iota.getAxis()])}; })
      .Case([&](WeightOp weight) -> Found {
        auto found = constants.find(std::string_view(weight.getName()));
        if (found == constants.end())
          return std::nullopt;
        return type.isFloat() ? Scalar{.number = found->second.numberAt(*flat)}
                              : Scalar{constantDim(context, found->second.integerAt(*flat))};
      })
      .Case([&](MapOp map) -> Found {
        SmallVector<Scalar, 3> operands;
        for (Value input : map.getInputs()) {
          Found operand = element(input, index);
          if (!operand)
            return std::nullopt;
          operands.push_back(*operand);
        }
        return apply(map.getFunction(), operands, elementOf(map.getInputs().back()), type);
      })
      .Case([&](ChooseOp choice) -> Found {
        Found condition = element(choice.getCondition(), {});
        Found then = element(choice.getThen(), index);
        Found otherwise = element(choice.getOtherwise(), index);
        if (!condition || !then || !otherwise)
          return std::nullopt;
        return apply(Function::Select, {*condition, *then, *otherwise}, type, type);
      })
      .Case([&](CheckOp check) -> Found {
        Found holds = element(check.getHolds(), index);
        return holds && !holds->integer.is(0) ? element(check.getInput(), index) : std::nullopt;
      })
      .Case([&](ScanOp scan) { return computeScan(scan, index); })
      .Case([&](ReduceOp reduce) { return computeReduction(reduce, index); })
      .Default([&](Operation *op) { return computeView(op, index); });
}

std::optional<Scalar> Evaluator::computeView(Operation *op, ArrayRef<int64_t> index) {
  using Found = std::optional<Scalar>;
  Index source(index);
  return TypeSwitch<Operation *, Found>(op)
      .Case([&](BroadcastOp view) -> Found {
        for (auto [position, from, to] : llvm::zip(source, shapeOf(view.getInput()), shapeOf(view)))
          if (from.is(1))
            position = 0;
          else if (from != to && position != 0)
            return std::nullopt;
        return element(view.getInput(), source);
      })
      .Case([&](ReshapeOp view) -> Found {
        std::optional<int64_t> flat = flatten(index, shapeOf(view));
        std::optional<Index> found =
            flat ? unflatten(*flat, shapeOf(view.getInput())) : std::nullopt;
        return found ? element(view.getInput(), *found) : std::nullopt;
      })
      .Case([&](TransposeOp view) {
        for (auto [axis, position] : llvm::zip(view.getPermutation(), index))
          source[axis] = position;
        return element(view.getInput(), source);
      })
      .Case([&](SliceOp view) -> Found {
        Dim position = view.getStart() + view.getStep() * index[view.getAxis()];
        source[view.getAxis()] = position.getValue();
        return position.asConstant() ? element(view.getInput(), source) : std::nullopt;
      })
      .Case([&](ConcatOp concat) -> Found {
        for (Value input : concat.getInputs()) {
          std::optional<int64_t> size = shapeOf(input)[concat.getAxis()].asConstant();
          if (!size)
            break;
          if (source[concat.getAxis()] < *size)
            return element(input, source);
          source[concat.getAxis()] -= *size;
        }
        return std::nullopt;
      })
      .Case([&](GatherOp gather) -> Found {
        int64_t axis = gather.getAxis(), rank = rankOf(gather.getIndices());
        Found picked = element(gather.getIndices(), index.slice(axis, rank));
        std::optional<int64_t> size = shapeOf(gather.getInput())[axis].asConstant();
        if (!picked || !picked->integer.asConstant() || !size)
          return std::nullopt;
        int64_t position = picked->integer.getValue();
        source.erase(source.begin() + axis, source.begin() + axis + rank);
        source.insert(source.begin() + axis, position < 0 ? position + *size : position);
        return element(gather.getInput(), source);
      })
      .Default(std::nullopt);
}

std::optional<Scalar> Evaluator::computeReduction(ReduceOp reduce, ArrayRef<int64_t> index) {
  Shape reduced;
  for (int64_t axis : reduce.getAxes())
    reduced.push_back(shapeOf(reduce.getInput())[axis]);
  std::optional<int64_t> count = product(reduce.getContext(), reduced).asConstant();
  Type type = elementOf(reduce);
  if (!count || *count > maxFoldedElements || reduce.getKind() == Reduction::Mean || type.isFloat())
    return std::nullopt;
  Function combine = reduce.getKind() == Reduction::Sum       ? Function::Add
                     : reduce.getKind() == Reduction::Product ? Function::Mul
                     : reduce.getKind() == Reduction::Max     ? Function::Max
                                                              : Function::Min;
  std::optional<Scalar> total;
  for (int64_t flat = 0; flat < *count; ++flat) {
    Index source(index), within = *unflatten(flat, reduced);
    for (auto [axis, position] : llvm::zip(reduce.getAxes(), within))
      source[axis] = position;
    std::optional<Scalar> next = element(reduce.getInput(), source);
    total = next && total ? apply(combine, {*total, *next}, type, type) : next;
    if (!total)
      break;
  }
  return total;
}

std::optional<Scalar> Evaluator::computeScan(ScanOp scan, ArrayRef<int64_t> index) {
  Type type = elementOf(scan);
  if (index.back() >= maxFoldedElements || type.isFloat())
    return std::nullopt;
  Index source(index);
  std::optional<Scalar> total = element(scan.getInput(), source);
  while (total && source.back()-- > 0) {
    std::optional<Scalar> next = element(scan.getInput(), source);
    total = next ? apply(Function::Add, {*total, *next}, type, type) : next;
  }
  return total;
}

std::optional<SmallVector<Scalar>> Evaluator::elements(Value tensor, int64_t limit) {
  std::optional<int64_t> count = typeOf(tensor).getCount().asConstant();
  if (!count || *count > limit)
    return std::nullopt;
  SmallVector<Scalar> values;
  for (int64_t flat = 0; flat < *count; ++flat) {
    std::optional<Scalar> value = element(tensor, *unflatten(flat, shapeOf(tensor)));
    if (!value)
      return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

Value fold(Builder &builder, const Constants &constants, Value tensor) {
  Type type = elementOf(tensor);
  // Bytes are quantized weights, which must keep their names.
  if (type.isInteger(8) || isa_and_nonnull<FillOp, IntegersOp>(tensor.getDefiningOp()))
    return tensor;
  auto values = Evaluator(constants).elements(tensor, type.isFloat() ? 1 : maxFoldedElements);
  if (!values || values->empty())
    return tensor;
  if (type.isFloat())
    return builder.fill(values->front().number, type, shapeOf(tensor));
  return builder.integers(
      llvm::map_to_vector(*values, [](const Scalar &value) { return value.integer; }),
      typeOf(tensor));
}

} // namespace ingot::graph
