#include "codegen/lowering/graph/Elements.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {

Type registerType(Type stored) {
  MLIRContext *context = stored.getContext();
  if (stored.isFloat())
    return Float32Type::get(context);
  if (stored.isInteger(1) || stored.isInteger(64))
    return stored;
  return IntegerType::get(context, stored.isUnsignedInteger(32) ? 64 : 32);
}

Value Elements::apply(Function function, ValueRange operands, Type stored) {
  using enum Function;
  // Their own names are keywords of C++.
  bool isLogical = llvm::is_contained({Not, And, Or, Xor}, function);
  std::string name =
      llvm::convertToCamelFromSnakeCase((isLogical ? "bit_" : "") + stringifyEnum(function).str());
  return ScalarOp::create(kernel, registerType(stored), name, operands, stored);
}

Value Elements::apply(Function function, ValueRange operands) {
  return apply(function, operands,
               graph::isComparison(function) ? kernel.getI1Type() : operands.back().getType());
}

Value Elements::constant(Dim value, Type stored) {
  if (!value.asConstant())
    return apply(Function::Cast, kernel.size(value), stored);
  // C++ has no literal for the lowest i64.
  if (value.is(std::numeric_limits<int64_t>::min()))
    return apply(Function::Not, constant(-(value + 1), stored), stored);
  Value wide = arith::ConstantOp::create(kernel, kernel.getI64IntegerAttr(value.getValue()));
  return stored == wide.getType() ? wide : apply(Function::Cast, wide, stored);
}

void Elements::hook(Operation *op, unsigned region, unsigned indices, Body body, TypeRange more) {
  OpBuilder::InsertionGuard guard(kernel);
  SmallVector<Type> types(indices, kernel.getI32Type());
  llvm::append_range(types, more);
  Block *block = kernel.createBlock(&op->getRegion(region), {}, types,
                                    SmallVector<Location>(types.size(), kernel.getLoc()));
  Elements inner = *this;
  Value result = body(inner, block->getArguments());
  YieldOp::create(kernel, result ? ValueRange(result) : ValueRange());
}

Value Elements::merge(Value outer, Value inner, Dim size) {
  if (size.is(1))
    return outer;
  if (!outer)
    return inner;
  if (Value flat = merged.lookup({outer, inner, size}))
    return flat;
  // A reshape may have merged the inner digits of a flat index before the outer ones.
  Parts low = origins.lookup(inner);
  if (Dim factor = low.size ? exactDiv(size, low.size) : Dim())
    if (Value upper = merged.lookup({outer, low.outer, factor}))
      return merge(upper, low.inner, low.size);
  Value flat = arith::MulIOp::create(kernel, outer, kernel.size(size));
  if (inner)
    flat = arith::AddIOp::create(kernel, flat, inner);
  origins[flat] = {outer, inner, size};
  return merged[{outer, inner, size}] = flat;
}

/// A GPU has no integer division, so this undoes `merge` wherever it can.
std::pair<Value, Value> Elements::split(Value flat, Dim size) {
  if (!flat || size.is(1) || size.is(0))
    return {flat, Value()};
  if (auto found = divided.find({flat, size}); found != divided.end())
    return found->second;
  Parts origin = origins.lookup(flat);
  Value outer, inner;
  if (origin.size == size)
    return {origin.outer, origin.inner};
  if (Dim factor = origin.size ? exactDiv(size, origin.size) : Dim()) {
    std::tie(outer, inner) = split(origin.outer, factor);
    inner = merge(inner, origin.inner, origin.size);
  } else if (Dim multiple = origin.size ? exactDiv(origin.size, size) : Dim()) {
    std::tie(outer, inner) = split(origin.inner, size);
    outer = merge(origin.outer, outer, multiple);
  } else {
    Value divisor = kernel.size(size);
    outer = ScalarOp::create(kernel, flat.getType(), "quotient", ValueRange{flat, divisor},
                             flat.getType());
    inner = arith::SubIOp::create(kernel, flat, arith::MulIOp::create(kernel, outer, divisor));
  }
  merged[{outer, inner, size}] = flat;
  return divided[{flat, size}] = {outer, inner};
}

Value Elements::flatten(const Index &index, ArrayRef<Dim> shape) {
  Value flat;
  for (auto [position, size] : llvm::zip_equal(index, shape))
    flat = merge(flat, position, size);
  return flat;
}

Index Elements::unflatten(Value flat, ArrayRef<Dim> shape) {
  Index index(shape.size());
  size_t first = llvm::find_if(shape, [](Dim size) { return !size.is(1); }) - shape.begin();
  if (first == shape.size())
    return index;
  for (size_t axis = shape.size() - 1; axis > first; --axis)
    std::tie(flat, index[axis]) = split(flat, shape[axis]);
  index[first] = flat;
  return index;
}

Value Elements::choose(Value condition, Type stored, Branch then, Branch otherwise) {
  auto choice = ChooseOp::create(kernel, registerType(stored), condition);
  hook(choice, 0, 0, [&](Elements &inner, ValueRange) { return then(inner); });
  hook(choice, 1, 0, [&](Elements &inner, ValueRange) { return otherwise(inner); });
  return choice;
}

Value Elements::checked(Value index, Dim size, Value fault) {
  return CheckIndexOp::create(kernel, kernel.getI32Type(),
                              ValueRange{kernel.parameter(kernel.program.faultWord()),
                                         kernel.parameter(fault), index, kernel.size(size)});
}

void Elements::expect(Value holds, Value fault) {
  checked(apply(Function::Cast, apply(Function::Not, holds), kernel.getI64Type()),
          kernel.program.dim(1), fault);
}

void Elements::expectInRange(Value tensor, Value scalar, bool mayBeMask) {
  if (!elementOf(tensor).isF16() || scalar.getDefiningOp<ReadOp>())
    return;
  constexpr double firstOverflow = 65520;
  Value size = mayBeMask ? scalar : apply(Function::Abs, scalar);
  Value isLarge = apply(Function::LessEqual, ValueRange{kernel.floatConstant(firstOverflow), size});
  Value isFinite = apply(Function::Less, ValueRange{size, kernel.floatConstant(INFINITY)});
  expect(
      apply(Function::Not, apply(Function::And, ValueRange{isLarge, isFinite})),
      kernel.program.faultOf(tensor.getDefiningOp(), "a value is beyond the range of float16", {}));
}

Value Elements::below(Value index, Dim bound) {
  return apply(Function::Less, ValueRange{orZero(index), kernel.size(bound)});
}

Value Elements::shifted(Value index, Dim offset) {
  if (offset.is(0))
    return index;
  return index ? arith::AddIOp::create(kernel, index, kernel.size(offset)) : kernel.size(offset);
}

Value Elements::at(Value tensor, const Index &index) {
  if (Value scalar = pinned.lookup(tensor))
    return scalar;
  for (const auto &[earlier, scalar] : known[tensor])
    if (earlier == index)
      return scalar;
  Value scalar;
  if (Value buffer = kernel.program.find(tensor))
    scalar = ReadOp::create(
        kernel, registerType(elementOf(tensor)),
        ValueRange{kernel.parameter(buffer), orZero(flatten(index, shapeOf(tensor)))});
  else
    scalar = compute(tensor, index);
  known[tensor].emplace_back(index, scalar);
  return scalar;
}

Value Elements::compute(Value tensor, Index index) {
  Type type = elementOf(tensor);
  ArrayRef<Dim> shape = shapeOf(tensor);
  return TypeSwitch<Operation *, Value>(tensor.getDefiningOp())
      .Case([&](graph::FillOp) {
        return type.isFloat() ? kernel.floatConstant(*graph::filledNumber(tensor))
                              : constant(graph::filledDim(tensor), type);
      })
      .Case([&](graph::IntegersOp list) {
        Value flat = flatten(index, shape), value = constant(kernel.program.dim(0), type);
        for (auto [position, element] : llvm::enumerate(list.getValues())) {
          Value earlier = below(flat, kernel.program.dim(static_cast<int64_t>(position)));
          value = apply(Function::Select,
                        ValueRange{earlier, value, constant(cast<Dim>(element), type)}, type);
        }
        return value;
      })
      .Case([&](graph::IotaOp iota) {
        return apply(Function::Cast, orZero(index[iota.getAxis()]), type);
      })
      .Case([&](graph::MapOp map) {
        auto operands =
            llvm::map_to_vector(map.getInputs(), [&](Value input) { return at(input, index); });
        return apply(map.getFunction(), operands, type);
      })
      .Case([&](graph::ChooseOp choice) {
        return choose(
            at(choice.getCondition(), {}), type,
            [&](Elements &inner) { return inner.at(choice.getThen(), index); },
            [&](Elements &inner) { return inner.at(choice.getOtherwise(), index); });
      })
      .Case([&](graph::CheckOp check) {
        Value value = at(check.getInput(), index), holds = at(check.getHolds(), index);
        Shape shown(check.getShown().getAsRange<Dim>());
        expect(holds, kernel.program.faultOf(check, check.getMessage(), shown));
        return value;
      })
      .Case([&](graph::BroadcastOp view) {
        for (auto [position, from, to] : llvm::zip(index, shapeOf(view.getInput()), shape))
          if (from.is(1))
            position = Value();
          else if (from != to && position)
            position = arith::MinSIOp::create(kernel, position, kernel.size(from - 1));
        return at(view.getInput(), index);
      })
      .Case([&](graph::ReshapeOp view) {
        // Equal leading axes keep their indices, so that only the rest need be countable.
        ArrayRef<Dim> from = shapeOf(view.getInput());
        size_t kept = std::ranges::mismatch(from, shape).in1 - from.begin();
        kernel.program.requireCountable(view.getLoc(),
                                        product(type.getContext(), shape.drop_front(kept)));
        Value flat = flatten(Index(ArrayRef(index).drop_front(kept)), shape.drop_front(kept));
        index.truncate(kept);
        index.append(unflatten(flat, from.drop_front(kept)));
        return at(view.getInput(), index);
      })
      .Case([&](graph::TransposeOp view) {
        Index source(index.size());
        for (auto [axis, position] : llvm::zip(view.getPermutation(), index))
          source[axis] = position;
        return at(view.getInput(), source);
      })
      .Case([&](graph::SliceOp view) {
        Value &position = index[view.getAxis()];
        if (position && !view.getStep().is(1))
          position = arith::MulIOp::create(kernel, position, kernel.size(view.getStep()));
        position = shifted(position, view.getStart());
        return at(view.getInput(), index);
      })
      .Case([&](graph::ConcatOp concat) { return compute(concat, concat.getInputs(), index); })
      .Case<graph::GatherOp, graph::RopeOp, graph::AppendOp>(
          [&](auto op) { return compute(op, index); })
      .DefaultUnreachable("every other op's result is stored");
}

Value Elements::compute(graph::ConcatOp concat, ValueRange parts, Index index) {
  if (parts.size() == 1)
    return at(parts.front(), index);
  ValueRange first = parts.take_front(parts.size() / 2);
  Dim size = kernel.program.dim(0);
  for (Value part : first)
    size = size + shapeOf(part)[concat.getAxis()];
  Value &position = index[concat.getAxis()];
  return choose(
      below(position, size), elementOf(concat),
      [&](Elements &inner) { return inner.compute(concat, first, index); },
      [&](Elements &inner) {
        position = shifted(position, -size);
        return inner.compute(concat, parts.drop_front(first.size()), index);
      });
}

Value Elements::compute(graph::GatherOp gather, Index index) {
  Value *first = index.begin() + gather.getAxis(), *last = first + rankOf(gather.getIndices());
  Dim size = shapeOf(gather.getInput())[gather.getAxis()];
  Value picked = at(gather.getIndices(), Index(first, last));
  Type i64 = picked.getType();
  Value negative = apply(Function::Less, ValueRange{picked, constant(kernel.program.dim(0), i64)});
  Value fromEnd = apply(Function::Add, ValueRange{picked, constant(size, i64)});
  picked = apply(Function::Select, ValueRange{negative, fromEnd, picked});
  Value fault = kernel.program.faultOf(gather, "an index is out of range for an axis of {}", size);
  index.insert(index.erase(first, last), checked(picked, size, fault));
  return at(gather.getInput(), index);
}

Value Elements::compute(graph::RopeOp rope, const Index &index) {
  Dim pairs = shapeOf(rope.getCos()).back(), two = kernel.program.dim(2);
  auto turn = [&](Elements &inner) {
    auto [outer, within] = inner.split(index[3], rope.getAdjacent() ? two : pairs);
    Value pair = rope.getAdjacent() ? outer : within;
    Value isFirst = inner.below(rope.getAdjacent() ? within : outer, two - 1);
    Dim distance = rope.getAdjacent() ? two - 1 : pairs;
    Index other = index;
    other[3] = inner.apply(Function::Select, ValueRange{isFirst, shifted(index[3], distance),
                                                        shifted(index[3], -distance)});
    auto term = [&](const Index &place, Value table) {
      return inner.apply(Function::Mul, ValueRange{inner.at(rope.getInput(), place),
                                                   inner.at(table, {index[0], index[2], pair})});
    };
    Value own = term(index, rope.getCos()), partner = term(other, rope.getSin());
    partner = inner.apply(Function::Select,
                          ValueRange{isFirst, inner.apply(Function::Neg, partner), partner});
    return inner.apply(Function::Add, ValueRange{own, partner});
  };
  auto keep = [&](Elements &inner) { return inner.at(rope.getInput(), index); };
  if (pairs.is(0))
    return keep(*this);
  if (shapeOf(rope).back() == pairs * 2)
    return turn(*this);
  return choose(below(index[3], pairs * 2), elementOf(rope), turn, keep);
}

Value Elements::compute(graph::AppendOp append, const Index &index) {
  Dim rows = shapeOf(append.getRows())[2], total = shapeOf(append)[2];
  Value fault = kernel.program.faultOf(
      append, "a sequence length leaves no room for {} new rows in a cache of {}", {rows, total});
  Value offset = checked(at(append.getOffset(), {index[0]}), total - rows + 1, fault);
  Index fresh = index;
  fresh[2] = arith::SubIOp::create(kernel, orZero(index[2]), offset);
  Value isFresh = apply(Function::And,
                        ValueRange{apply(Function::LessEqual, ValueRange{offset, orZero(index[2])}),
                                   below(fresh[2], rows)});
  Type type = elementOf(append);
  auto fromPast = [&](Elements &inner) { return inner.at(append.getPast(), index); };
  return choose(
      isFresh, type, [&](Elements &inner) { return inner.at(append.getRows(), fresh); },
      [&](Elements &inner) {
        return inner.choose(inner.below(index[2], shapeOf(append.getPast())[2]), type, fromPast,
                            [&](Elements &) { return kernel.floatConstant(0); });
      });
}

} // namespace ingot::kernel
