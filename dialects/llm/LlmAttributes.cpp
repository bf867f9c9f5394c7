// Syntax and verifiers of the `llm` dialect's attributes.
#include "dialects/llm/LlmDialect.h"

#include <llvm/ADT/bit.h>
#include <mlir/IR/DialectImplementation.h>

#include <cmath>

using namespace mlir;
using namespace ingot::llm;

namespace {

constexpr int maxMaskDepth = 32;
/// Simplifying takes cubic time in the number of `chunked` terms.
constexpr int maxMaskTerms = 256;

bool hasSize(MaskKind kind) {
  return llvm::is_contained({MaskKind::Window, MaskKind::Ahead, MaskKind::Chunked, MaskKind::First},
                            kind);
}

bool hasOperands(MaskKind kind) { return kind == MaskKind::And || kind == MaskKind::Or; }

MaskAttr parseMask(AsmParser &parser, int depth, int &terms) {
  SMLoc location = parser.getCurrentLocation();
  if (depth > maxMaskDepth) {
    parser.emitError(location) << "a mask may nest at most " << maxMaskDepth << " deep";
    return {};
  }
  if (++terms > maxMaskTerms) {
    parser.emitError(location) << "a mask may have at most " << maxMaskTerms << " terms";
    return {};
  }
  StringRef name;
  if (parser.parseKeyword(&name))
    return {};
  std::optional<MaskKind> kind = symbolizeMaskKind(name.lower());
  if (!kind) {
    parser.emitError(location) << "unknown mask term '" << name
                               << "'; the terms are full, causal, window(n), ahead(n), chunked(n), "
                                  "first(n), spans, tensor, and(...) and or(...)";
    return {};
  }

  int64_t size = 0;
  if (hasSize(*kind) && (parser.parseLParen() || parser.parseInteger(size) || parser.parseRParen()))
    return {};
  SmallVector<MaskAttr> operands;
  auto parseOperand = [&]() -> ParseResult {
    operands.push_back(parseMask(parser, depth + 1, terms));
    return success(operands.back() != nullptr);
  };
  if (hasOperands(*kind) &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOperand))
    return {};
  return parser.getChecked<MaskAttr>(location, parser.getContext(), *kind, size,
                                     ArrayRef(operands));
}

/// Parses `(NUMBER)`. Unlike MLIR's floats, the number needs no decimal point.
ParseResult parseArgument(AsmParser &parser, double &value) {
  Attribute number;
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseLParen() || parser.parseAttribute(number) || parser.parseRParen())
    return failure();
  if (auto real = dyn_cast<FloatAttr>(number))
    value = real.getValueAsDouble();
  else if (auto integer = dyn_cast<IntegerAttr>(number);
           integer && integer.getType().isSignlessInteger(64))
    value = integer.getInt();
  else
    return parser.emitError(location, "expected a number");
  return success();
}

std::string formatFloat(float value) {
  SmallString<16> text;
  APFloat(value).toString(text, /*FormatPrecision=*/0, /*FormatMaxPadding=*/40);
  return std::string(text);
}

} // namespace

MaskAttr MaskAttr::allOf(ArrayRef<MaskAttr> operands) {
  return operands.size() == 1 ? operands[0]
                              : get(operands[0].getContext(), MaskKind::And, 0, operands);
}

MaskAttr MaskAttr::anyOf(ArrayRef<MaskAttr> operands) {
  return operands.size() == 1 ? operands[0]
                              : get(operands[0].getContext(), MaskKind::Or, 0, operands);
}

bool MaskAttr::contains(MaskKind kind) const {
  return getKind() == kind ||
         llvm::any_of(getOperands(), [&](MaskAttr operand) { return operand.contains(kind); });
}

std::string MaskAttr::str() const {
  std::string text = stringifyMaskKind(getKind()).str();
  if (hasSize(getKind()))
    return text + "(" + std::to_string(getSize()) + ")";
  if (hasOperands(getKind()))
    return text + "(" +
           llvm::join(llvm::map_range(getOperands(), [](MaskAttr m) { return m.str(); }), ", ") +
           ")";
  return text;
}

Attribute MaskAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  int terms = 0;
  MaskAttr mask = parseMask(parser, 1, terms);
  return !mask || parser.parseGreater() ? Attribute() : mask;
}

void MaskAttr::print(AsmPrinter &printer) const { printer << '<' << str() << '>'; }

LogicalResult MaskAttr::verify(function_ref<InFlightDiagnostic()> emitError, MaskKind kind,
                               int64_t size, ArrayRef<MaskAttr> operands) {
  StringRef name = stringifyMaskKind(kind);
  int64_t least = kind == MaskKind::Ahead ? 0 : 1;
  if (hasSize(kind) && (size < least || size > maxPosition))
    return emitError() << name << "(n) needs n from " << least << " to " << maxPosition
                       << ", but n is " << size;
  if (hasOperands(kind) && operands.empty())
    return emitError() << name << "(...) needs at least one term";
  return success();
}

ScoreAttr ScoreAttr::get(MLIRContext *context, float scale, float softcap, float alibi) {
  Builder builder(context);
  return get(context, builder.getF32FloatAttr(scale), builder.getF32FloatAttr(softcap),
             builder.getF32FloatAttr(alibi));
}

/// Press et al., "Train Short, Test Long": a geometric series for the largest power of two of
/// heads, then the odd terms of the series for twice as many.
SmallVector<float> ScoreAttr::alibiSlopes(int64_t heads) const {
  auto power = static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(heads)));
  SmallVector<float> slopes;
  for (int64_t head = 0; head < heads; ++head) {
    double step = head < power ? head + 1 : head - power + 0.5;
    slopes.push_back(std::exp2(-getAlibi() * step / power));
  }
  return slopes;
}

std::string ScoreAttr::str() const {
  std::string text = "scale(" + formatFloat(getScale()) + ")";
  if (getSoftcap() != 0)
    text += ", softcap(" + formatFloat(getSoftcap()) + ")";
  if (getAlibi() != 0)
    text += ", alibi(" + formatFloat(getAlibi()) + ")";
  return text;
}

Attribute ScoreAttr::parse(AsmParser &parser, Type) {
  const std::array<StringRef, 3> order = {"scale", "softcap", "alibi"};
  std::array<double, 3> values = {1, 0, 0};
  const StringRef *next = order.begin();
  auto parseChange = [&]() -> ParseResult {
    SMLoc location = parser.getCurrentLocation();
    StringRef name;
    if (parser.parseKeyword(&name))
      return failure();
    const StringRef *found = std::find(next, order.end(), name.lower());
    if (found == order.end())
      return parser.emitError(location)
             << "unexpected '" << name
             << "'; the score changes are scale, softcap and alibi, once each and in that order";
    next = found + 1;
    return parseArgument(parser, values[found - order.begin()]);
  };
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseChange))
    return {};
  Builder &builder = parser.getBuilder();
  return parser.getChecked<ScoreAttr>(
      location, parser.getContext(), builder.getF32FloatAttr(values[0]),
      builder.getF32FloatAttr(values[1]), builder.getF32FloatAttr(values[2]));
}

void ScoreAttr::print(AsmPrinter &printer) const { printer << '<' << str() << '>'; }

LogicalResult ScoreAttr::verify(function_ref<InFlightDiagnostic()> emitError, FloatAttr scale,
                                FloatAttr softcap, FloatAttr alibi) {
  if (!scale.getValue().isFinite())
    return emitError() << "the scale must be finite";
  for (FloatAttr value : {softcap, alibi})
    if (!value.getValue().isFinite() || value.getValue().isNegative())
      return emitError() << "softcap and alibi must be finite and not negative";
  return success();
}
