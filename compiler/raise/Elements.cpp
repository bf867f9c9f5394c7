#include "compiler/raise/Elements.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

/// Past these an element stays opaque, which bounds the stack and every walk over a term.
constexpr int maxDepth = 128;
constexpr int64_t maxTermSize = 512;

Dim offsetOf(ArrayRef<Dim> index, ArrayRef<Dim> shape, Dim zero) {
  Dim offset = zero;
  for (auto [part, size] : llvm::zip(index, shape))
    offset = offset * size + part;
  return offset;
}

/// The axes whose size is not 1.
SmallVector<int64_t> longAxes(ArrayRef<Dim> shape) {
  return llvm::filter_to_vector(llvm::seq(std::ssize(shape)),
                                [&](int64_t axis) { return !shape[axis].is(1); });
}

} // namespace

Elements::Elements(GraphFacts &facts) : Terms(facts.graph.getContext()), facts(facts) {
  for (Dim requirement : facts.requirements)
    prover.assume(requirement);
}

Dim Elements::variable(Dim size) {
  if (size.is(1))
    return dim(0);
  // No size of an ONNX file can clash with a name that is not text.
  Dim symbol = symbolDim(context, "\xff" + std::to_string(variableSet.size()));
  variableSet.insert(symbol);
  // An empty axis would make the facts contradictory, and everything provable.
  if (!never(size - 1))
    prover.assume(size - 1 - symbol);
  return symbol;
}

Shape Elements::variables(ArrayRef<Dim> shape) {
  return llvm::map_to_vector<4>(shape, [&](Dim size) { return variable(size); });
}

bool Elements::hasVariable(Dim expression) const {
  return isVariable(expression) ||
         llvm::any_of(expression.getOperands(), [&](Dim part) { return hasVariable(part); });
}

Term Elements::at(Value tensor, ArrayRef<Dim> index) {
  const Constant *data = facts.dataOf(tensor);
  Term opaque = element(tensor, index, data);
  if (Term found = known.lookup(opaque))
    return found;
  if (!tensor.getDefiningOp() || stops.contains(tensor) || depth == maxDepth ||
      !llvm::all_of(index, [](Dim part) { return part.isValid(); }))
    return opaque;
  ++depth;
  Term term = data ? ofConstant(tensor, *data, index) : compute(tensor, index);
  --depth;
  return known[opaque] = term && term->size <= maxTermSize ? term : opaque;
}

/// This and its parts give null for an element that they cannot explain.
Term Elements::compute(Value tensor, ArrayRef<Dim> index) {
  auto ofDim = [&](Dim value) {
    return elementOf(tensor).isInteger(1) ? holds(value - 1) : integer(value);
  };
  Shape source(index);
  return TypeSwitch<Operation *, Term>(tensor.getDefiningOp())
      .Case([&](FillOp) {
        return filledDim(tensor) ? ofDim(filledDim(tensor)) : number(*filledNumber(tensor));
      })
      .Case([&](IntegersOp literal) -> Term {
        std::optional<int64_t> offset = offsetOf(index, shapeOf(tensor), dim(0)).asConstant();
        if (!offset || static_cast<size_t>(*offset) >= literal.getValues().size())
          return nullptr;
        return ofDim(cast<Dim>(literal.getValues()[*offset]));
      })
      .Case([&](IotaOp iota) { return integer(index[iota.getAxis()]); })
      .Case([&](BroadcastOp broadcast) {
        for (auto [part, from, to] :
             llvm::zip(source, shapeOf(broadcast.getInput()), shapeOf(tensor)))
          if (from != to)
            part = from.is(1) ? dim(0) : prover.simplify(min(part, from - 1));
        return at(broadcast.getInput(), source);
      })
      .Case([&](TransposeOp transpose) {
        for (auto [part, axis] : llvm::zip(index, transpose.getPermutation()))
          source[axis] = part;
        return at(transpose.getInput(), source);
      })
      .Case([&](SliceOp slice) {
        Dim &part = source[slice.getAxis()];
        part = prover.simplify(slice.getStart()) + part * slice.getStep();
        return at(slice.getInput(), source);
      })
      .Case([&](MapOp op) { return ofMap(op, index); })
      .Case([&](ReshapeOp op) { return ofReshape(op, index); })
      .Case([&](ConcatOp op) { return ofConcat(op, index); })
      .Case([&](GatherOp op) { return ofGather(op, index); })
      .Case([&](ReduceOp op) { return ofReduction(op, index); })
      .Case([&](MatMulOp op) { return ofOuterProduct(op, index); })
      .Default(Term());
}

Term Elements::ofMap(MapOp map, ArrayRef<Dim> index) {
  auto operands = llvm::map_to_vector(map.getInputs(), [&](Value in) { return at(in, index); });
  Type from = elementOf(map.getInputs().front()), to = elementOf(map);
  if (map.getFunction() == Function::Cast && from.isInteger(1))
    return select(operands[0], constant(1, to), constant(0, to), to);
  Term result = apply(map.getFunction(), operands, to);
  bool onlyRounds = map.getFunction() == Function::Cast && from.isFloat() && to.isFloat();
  return onlyRounds && result->is(Function::Cast) ? operands[0] : result;
}

/// The quotient of an offset by the size of its innermost axis, or null.
Dim Elements::quotientOf(Dim offset, Dim size) {
  // Summands with the same variable, or with none, are a multiple of the size only together.
  llvm::MapVector<Dim, Dim> groups;
  Dim plain = offset;
  for (Dim summand : summandsOf(offset)) {
    ArrayRef<Dim> factors =
        summand.getKind() == DimKind::Product ? summand.getOperands() : ArrayRef(summand);
    const Dim *key = llvm::find_if(factors, [&](Dim factor) { return hasVariable(factor); });
    if (key == factors.end())
      continue;
    Dim &group = groups.try_emplace(*key, dim(0)).first->second;
    group = group + summand;
    plain = plain - summand;
  }
  Dim quotient = plain.asConstant() && size.asConstant() ? floorDiv(plain, size) : dim(0);
  if (!plain.asConstant())
    groups[dim(1)] = plain;
  for (Dim group : llvm::make_second_range(groups))
    if (Dim part = exactDiv(group, size))
      quotient = quotient + part;

  Dim remainder = offset - quotient * size;
  if (prover.proves(remainder) && prover.proves(size - 1 - remainder))
    return quotient;
  return size.asConstant() ? floorDiv(offset, size) : Dim();
}

Term Elements::ofReshape(ReshapeOp reshape, ArrayRef<Dim> index) {
  ArrayRef<Dim> from = shapeOf(reshape.getInput()), to = shapeOf(reshape);
  SmallVector<int64_t> fromAxes = longAxes(from), toAxes = longAxes(to);
  ArrayRef<int64_t> unplaced = fromAxes, unused = toAxes;
  Shape source(from.size(), dim(0));
  // Axes that the reshape leaves alone keep their index, with no arithmetic.
  while (!unplaced.empty() && !unused.empty() && from[unplaced.front()] == to[unused.front()])
    source[unplaced.consume_front()] = index[unused.consume_front()];
  while (!unplaced.empty() && !unused.empty() && from[unplaced.back()] == to[unused.back()])
    source[unplaced.consume_back()] = index[unused.consume_back()];

  Dim offset = dim(0);
  for (int64_t axis : unused)
    offset = offset * prover.simplify(to[axis]) + index[axis];
  for (int64_t axis : llvm::reverse(unplaced)) {
    Dim size = prover.simplify(from[axis]);
    Dim quotient = axis == unplaced.front() ? dim(0) : quotientOf(offset, size);
    if (!quotient)
      return nullptr;
    source[axis] = offset - quotient * size;
    offset = quotient;
  }
  return at(reshape.getInput(), source);
}

Term Elements::ofConcat(ConcatOp concat, ArrayRef<Dim> index) {
  Shape source(index);
  Dim &position = source[concat.getAxis()];
  SmallVector<std::pair<Term, Term>> candidates;
  for (Value input : concat.getInputs()) {
    Dim size = shapeOf(input)[concat.getAxis()];
    Term isBeforeEnd = holds(size - 1 - position);
    if (isBeforeEnd != truth(false))
      candidates.emplace_back(isBeforeEnd, at(input, source));
    if (isBeforeEnd == truth(true))
      break;
    position = position - size;
  }
  Term result = nullptr;
  for (auto [condition, term] : llvm::reverse(candidates))
    result = result ? select(condition, term, result, elementOf(concat)) : term;
  return result;
}

Term Elements::ofGather(GatherOp gather, ArrayRef<Dim> index) {
  int64_t axis = gather.getAxis(), rank = rankOf(gather.getIndices());
  Term chosen = at(gather.getIndices(), index.slice(axis, rank));
  Dim size = shapeOf(gather.getInput())[axis], row;
  if (chosen->kind == TermKind::Integer) {
    row = prover.simplify(ingot::select(chosen->dim, chosen->dim, chosen->dim + size));
  } else {
    // A row that data chooses is some row, and the same one wherever the same data chooses.
    Dim &symbol = gatheredRows[{chosen, size}];
    symbol = symbol ? symbol : variable(size);
    row = symbol;
  }
  Shape source(index.take_front(axis));
  source.push_back(row);
  llvm::append_range(source, index.drop_front(axis + rank));
  Term term = at(gather.getInput(), source);
  return chosen->kind == TermKind::Integer ? term : lookup(chosen, row, term);
}

Term Elements::ofReduction(ReduceOp reduce, ArrayRef<Dim> index) {
  if (reduce.getKind() != Reduction::Sum || !elementOf(reduce).isSignlessInteger() ||
      elementOf(reduce).getIntOrFloatBitWidth() < 32)
    return nullptr;
  // Only a sum of equal integers is known, such as the length of a mask of ones.
  Value input = reduce.getInput();
  while (isa_and_present<MapOp>(input.getDefiningOp()) &&
         input.getDefiningOp<MapOp>().getFunction() == Function::Cast)
    input = input.getDefiningOp()->getOperand(0);
  if (!filledDim(input))
    return nullptr;
  Term each = at(reduce.getInput(), index);
  Dim count = dim(1);
  for (int64_t axis : reduce.getAxes())
    count = count * shapeOf(input)[axis];
  return apply(Function::Mul, {each, integer(count)}, elementOf(reduce));
}

Term Elements::ofOuterProduct(MatMulOp product, ArrayRef<Dim> index) {
  if (!shapeOf(product.getLeft()).back().is(1))
    return nullptr;
  Shape left(index), right(index);
  left.back() = right[right.size() - 2] = dim(0);
  return apply(Function::Mul, {at(product.getLeft(), left), at(product.getRight(), right)},
               elementOf(product));
}

Term Elements::ofConstant(Value tensor, const Constant &data, ArrayRef<Dim> index) {
  Type type = elementOf(tensor);
  Dim offset = offsetOf(index, shapeOf(tensor), dim(0));
  if (offset.asConstant()) {
    if (offset.getValue() < 0 || offset.getValue() >= data.count())
      return nullptr;
    if (type.isFloat() || type.isInteger(1))
      return constant(data.numberAt(offset.getValue()), type);
    return integer(dim(data.integerAt(offset.getValue())));
  }
  if (type.isInteger() && !type.isInteger(1))
    if (std::optional<Progression> range = facts.progressionOf(data))
      return integer(offset * range->step + range->first);
  if (index.size() < 2)
    return nullptr;

  Dim row = index[index.size() - 2], column = index.back();
  if (std::optional<Band> band = facts.bandOf(data)) {
    // No element lies below the lowest diagonal, so that bound need not be proved of the index.
    bool reachesCorner = band->lowest <= 1 - data.shape[index.size() - 2];
    Term isInside = both(holds(row - column + band->highest),
                         reachesCorner ? truth(true) : holds(column - row - band->lowest));
    return select(isInside, constant(band->inside, type), constant(band->outside, type), type);
  }
  if (!column.asConstant() || column.getValue() < 0 || column.getValue() >= data.shape.back())
    return nullptr;
  Shape source(index);
  source.back() = dim(facts.firstEqualColumn(data, column.getValue()));
  return element(tensor, source, &data);
}

std::optional<double> uniformValue(GraphFacts &facts, Value tensor) {
  if (std::optional<double> filled = filledNumber(tensor))
    return filled;
  Elements elements(facts);
  return elements.at(tensor, elements.variables(shapeOf(tensor)))->asConstant();
}

} // namespace ingot::raise
