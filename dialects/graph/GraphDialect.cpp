// Registers the `graph` dialect, with the code that TableGen generates.
#include "dialects/graph/GraphDialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;
using namespace ingot::graph;

#include "dialects/graph/GraphDialect.cpp.inc"
#include "dialects/graph/GraphEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.cpp.inc"

// NOLINTBEGIN(readability-duplicate-include): each macro selects another part of the file.
void GraphDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/graph/GraphTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/graph/GraphOps.cpp.inc"
      >();
}
// NOLINTEND(readability-duplicate-include)

namespace ingot::graph {

Dim TensorType::getCount() const { return product(getContext(), getShape()); }

void TensorType::print(AsmPrinter &printer) const {
  printer << "<[";
  llvm::interleaveComma(getShape(), printer, [&](Dim dim) { printDim(printer, dim); });
  printer << "], " << getElement() << '>';
}

Type TensorType::parse(AsmParser &parser) {
  Shape shape;
  Type element;
  if (parser.parseLess() || parseDims(parser, AsmParser::Delimiter::Square, shape) ||
      parser.parseComma() || parser.parseType(element) || parser.parseGreater())
    return {};
  return get(shape, element);
}

func::FuncOp findGraph(ModuleOp module) { return module.lookupSymbol<func::FuncOp>(functionName); }

StringRef inputName(BlockArgument input) {
  auto function = cast<func::FuncOp>(input.getOwner()->getParentOp());
  auto name = function.getArgAttrOfType<StringAttr>(input.getArgNumber(), nameAttribute);
  return name ? name.getValue() : "";
}

unsigned operandCount(Function function) {
  return function == Function::Select ? 3 : function >= Function::Add ? 2 : 1;
}

bool isComparison(Function function) {
  return function >= Function::Equal && function <= Function::LessEqual;
}

bool accepts(Function function, Type element) {
  using enum Function;
  if (llvm::is_contained({Not, And, Or, Xor}, function))
    return element.isInteger();
  if (function >= Floor && function <= GeluTanh)
    return element.isFloat();
  return !element.isInteger(1) || llvm::is_contained({Cast, Max, Min, Equal, Select}, function);
}

std::optional<double> filledNumber(Value tensor) {
  auto fill = tensor.getDefiningOp<FillOp>();
  if (!fill)
    return std::nullopt;
  if (auto number = dyn_cast<FloatAttr>(fill.getValue()))
    return number.getValueAsDouble();
  return cast<Dim>(fill.getValue()).asConstant();
}

Dim filledDim(Value tensor) {
  auto fill = tensor.getDefiningOp<FillOp>();
  return fill ? dyn_cast<Dim>(fill.getValue()) : Dim();
}

std::string describe(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : "the graph";
}

} // namespace ingot::graph
