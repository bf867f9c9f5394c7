// Prints and parses symbolic integers.
#include "dialects/size/Dim.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <mlir/IR/DialectImplementation.h>

using namespace mlir;

namespace ingot {
namespace {

/// Those of the kinds that are written as a call.
constexpr std::array<std::pair<DimKind, StringLiteral>, 6> keywords = {
    {{DimKind::Symbol, "symbol"},
     {DimKind::Element, "element"},
     {DimKind::Max, "max"},
     {DimKind::Min, "min"},
     {DimKind::FloorDiv, "floordiv"},
     {DimKind::Select, "select"}}};

StringRef keywordOf(DimKind kind) {
  for (auto [known, keyword] : keywords)
    if (known == kind)
      return keyword;
  return "invalid";
}

DimKind kindOf(StringRef keyword) {
  for (auto [kind, known] : keywords)
    if (known == keyword)
      return kind;
  return DimKind::Invalid;
}

/// IR quotes names and states a symbol's minimum; messages do neither.
void write(raw_ostream &stream, Dim dim, bool asIr) {
  auto operands = [&](StringRef separator) {
    llvm::interleave(
        dim.getOperands(), stream, [&](Dim operand) { write(stream, operand, asIr); }, separator);
  };
  std::string quoted;
  llvm::raw_string_ostream quoting(quoted);
  llvm::printEscapedString(dim.getName(), quoting);
  quoted = '"' + quoted + '"';

  switch (dim.getKind()) {
  case DimKind::Constant:
    stream << dim.getValue();
    break;
  case DimKind::Symbol:
  case DimKind::Element:
    if (!asIr && dim.getKind() == DimKind::Symbol)
      stream << dim.getName();
    else if (!asIr)
      stream << dim.getName() << '[' << dim.getValue() << ']';
    else if (dim.getKind() == DimKind::Symbol && dim.getValue() == 0)
      stream << quoted;
    else
      stream << keywordOf(dim.getKind()) << '(' << quoted << ", " << dim.getValue() << ')';
    break;
  case DimKind::Product:
    if (dim.getValue() != 1)
      stream << dim.getValue() << " * ";
    operands(" * ");
    break;
  case DimKind::Sum:
    operands(" + ");
    if (dim.getValue() != 0)
      stream << " + " << dim.getValue();
    break;
  default:
    stream << keywordOf(dim.getKind()) << '(';
    operands(", ");
    stream << ')';
  }
}

ParseResult parseFactor(AsmParser &parser, Dim &dim) {
  MLIRContext *context = parser.getContext();
  int64_t value = 0;
  std::string name;
  if (OptionalParseResult number = parser.parseOptionalInteger(value); number.has_value()) {
    dim = constantDim(context, value);
    return *number;
  }
  if (succeeded(parser.parseOptionalString(&name))) {
    dim = symbolDim(context, name);
    return success();
  }

  SMLoc location = parser.getCurrentLocation();
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return failure();
  DimKind kind = kindOf(keyword);
  if (kind == DimKind::Symbol || kind == DimKind::Element) {
    if (parser.parseLParen() || parser.parseString(&name) || parser.parseComma() ||
        parser.parseInteger(value))
      return failure();
    dim = (kind == DimKind::Symbol ? symbolDim : elementDim)(context, name, value);
    return parser.parseRParen();
  }
  Shape operands;
  if (parseDims(parser, AsmParser::Delimiter::Paren, operands))
    return failure();
  if (kind == DimKind::Select && operands.size() == 3)
    dim = select(operands[0], operands[1], operands[2]);
  else if (kind == DimKind::Max && operands.size() == 2)
    dim = max(operands[0], operands[1]);
  else if (kind == DimKind::Min && operands.size() == 2)
    dim = min(operands[0], operands[1]);
  else if (kind == DimKind::FloorDiv && operands.size() == 2)
    dim = floorDiv(operands[0], operands[1]);
  else
    return parser.emitError(location, "expected max, min or floordiv of two, or select of three");
  return success();
}

} // namespace

std::string DimAttr::str() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  write(stream, *this, /*asIr=*/false);
  return text;
}

std::string toString(ArrayRef<Dim> shape) {
  return "[" + llvm::join(llvm::map_to_vector(shape, [](Dim dim) { return dim.str(); }), ", ") +
         "]";
}

void printDim(AsmPrinter &printer, Dim dim) { write(printer.getStream(), dim, /*asIr=*/true); }

ParseResult parseDim(AsmParser &parser, Dim &dim) {
  dim = {};
  do {
    Dim term;
    do {
      Dim factor;
      if (parseFactor(parser, factor))
        return failure();
      term = term ? term * factor : factor;
    } while (succeeded(parser.parseOptionalStar()));
    dim = dim ? dim + term : term;
  } while (succeeded(parser.parseOptionalPlus()));
  return success();
}

ParseResult parseDims(AsmParser &parser, AsmParser::Delimiter delimiter, Shape &dims) {
  return parser.parseCommaSeparatedList(delimiter,
                                        [&] { return parseDim(parser, dims.emplace_back()); });
}

void DimAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printDim(printer, *this);
  printer << '>';
}

Attribute DimAttr::parse(AsmParser &parser, Type /*type*/) {
  Dim dim;
  return parser.parseLess() || parseDim(parser, dim) || parser.parseGreater() ? Dim() : dim;
}

} // namespace ingot
