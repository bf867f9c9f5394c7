#include "codegen/serialize/Expressions.h"

#include "codegen/serialize/Tables.h"

using namespace mlir;

namespace ingot {

using schema::Operator;
using schema::Origin;

ExpressionWriter::ExpressionWriter(kernel::EntryPointOp source, schema::EntryPointT &entry)
    : entry(entry) {
  DenseMap<Dim, std::pair<uint32_t, uint32_t>> axes;
  for (auto [index, input] : llvm::enumerate(source.getOps<kernel::InputOp>())) {
    inputs[input.getName()] = index;
    if (ArrayAttr shape = input.getShapeAttr())
      for (auto [axis, size] : llvm::enumerate(shape))
        axes.try_emplace(cast<Dim>(size), index, axis);
  }
  for (Dim symbol : source.getDimensions().getAsRange<Dim>()) {
    if (entry.graph && !axes.contains(symbol))
      status = fail("the dimension '{}' is no axis of an input", symbol.str());
    schema::DimensionSourceT axis;
    axis.origin = Origin::Axis;
    std::tie(axis.input, axis.index) = axes.lookup(symbol);
    atoms[symbol] = {addDimension(symbol.str(), std::move(axis))};
  }
}

schema::Term ExpressionWriter::addDimension(std::string name, schema::DimensionSourceT source) {
  if (entry.graph)
    append(entry.graph->sources, std::move(source));
  entry.dimensions.push_back(std::move(name));
  return {Operator::Dimension, std::ssize(entry.dimensions) - 1};
}

ExpressionWriter::Terms ExpressionWriter::shorten(Terms terms) {
  if (!entry.graph || terms.size() == 1)
    return terms;
  schema::DimensionSourceT derived;
  derived.origin = Origin::Derived;
  derived.value = std::make_unique<schema::ExpressionT>();
  derived.value->terms = std::move(terms);
  return {addDimension("", std::move(derived))};
}

ExpressionWriter::Expression ExpressionWriter::write(Dim size) {
  auto expression = std::make_unique<schema::ExpressionT>();
  appendPostfix(size, expression->terms);
  return expression;
}

ExpressionWriter::Expression ExpressionWriter::add(const schema::ExpressionT *start, Dim size) {
  Expression sum = start && size.is(0) ? boxed(*start) : write(size);
  if (start && !size.is(0)) {
    llvm::append_range(sum->terms, start->terms);
    sum->terms.emplace_back(Operator::Add, 0);
  }
  sum->terms = shorten(std::move(sum->terms));
  return sum;
}

void ExpressionWriter::appendPostfix(Dim size, Terms &terms) {
  bool isSum = size.getKind() == DimKind::Sum;
  if (!isSum && size.getKind() != DimKind::Product && !size.asConstant()) {
    if (!atoms.contains(size)) {
      Terms call;
      appendCall(size, call);
      atoms[size] = shorten(std::move(call));
    }
    llvm::append_range(terms, atoms[size]);
    return;
  }
  size_t first = terms.size();
  if (size.asConstant() || size.getValue() != (isSum ? 0 : 1))
    terms.emplace_back(Operator::Constant, size.getValue());
  for (Dim operand : size.getOperands()) {
    bool hasLeft = terms.size() > first;
    appendPostfix(operand, terms);
    if (hasLeft)
      terms.emplace_back(isSum ? Operator::Add : Operator::Multiply, 0);
  }
}

void ExpressionWriter::appendCall(Dim size, Terms &terms) {
  ArrayRef<Dim> operands = size.getOperands();
  auto binary = [&](Dim left, Dim right, Operator op) {
    appendPostfix(left, terms);
    appendPostfix(right, terms);
    terms.emplace_back(op, 0);
  };
  switch (size.getKind()) {
  case DimKind::Max:
    return binary(operands[0], operands[1], Operator::Maximum);
  case DimKind::Min:
    return binary(operands[0], operands[1], Operator::Minimum);
  case DimKind::FloorDiv:
    if (operands[0].getKind() == DimKind::Sum && operands[1].is(operands[0].getValue() + 1))
      return binary(operands[0] - operands[0].getValue(), operands[1], Operator::CeilDivide);
    return binary(operands[0], operands[1], Operator::FloorDivide);
  case DimKind::Select:
    // Each choice is multiplied by 1 or by 0.
    for (auto [condition, choice] :
         {std::pair(operands[0] + 1, operands[1]), std::pair(-operands[0], operands[2])}) {
      binary(condition, constantDim(size.getContext(), 0), Operator::Maximum);
      terms.insert(terms.end(), {{Operator::Constant, 1}, {Operator::Minimum, 0}});
      appendPostfix(choice, terms);
      terms.emplace_back(Operator::Multiply, 0);
    }
    terms.emplace_back(Operator::Add, 0);
    return;
  default:
    break;
  }
  if (size.getKind() == DimKind::Element && entry.graph && inputs.contains(size.getName())) {
    schema::DimensionSourceT element;
    element.origin = Origin::Element;
    element.input = inputs[size.getName()];
    element.index = size.getValue();
    return terms.push_back(addDimension(size.str(), std::move(element)));
  }
  status =
      size.isValid()
          ? fail("the size '{}' is no dimension of the entry point '{}'", size.str(), entry.name)
          : fail("the graph's sizes overflow 64 bits, or are too complex an expression");
}

} // namespace ingot
