// The filters that take their input as one string or number.
#include "text/jinja/Builtin.h"
#include "text/jinja/Operators.h"
#include "text/jinja/Printing.h"
#include "text/jinja/Strings.h"

#include <charconv>
#include <cmath>

namespace ingot::jinja {
namespace {

Result<std::string> inputText(const Call &call) { return toText(call.self, call.context.budget); }

Result<Value> string(const Call &call) {
  INGOT_ASSIGN(std::string text, inputText(call));
  return Value::text(std::move(text));
}

template <LetterCase letterCase>
Result<Value> withCase(const Call &call) {
  INGOT_ASSIGN(std::string text, inputText(call));
  return Value::text(changeCase(text, letterCase));
}

Result<Value> trim(const Call &call) {
  INGOT_ASSIGN(std::string text, inputText(call));
  INGOT_ASSIGN(auto characters, call.optionalText(0));
  return Value::text(strip(text, Side::Both, characters));
}

Result<Value> replaceText(const Call &call) {
  INGOT_ASSIGN(std::string text, inputText(call));
  INGOT_ASSIGN(std::string from, call.printed(0));
  INGOT_ASSIGN(std::string to, call.printed(1));
  INGOT_ASSIGN(int64_t count, call.integer(2, -1));
  INGOT_ASSIGN(std::string result, replace(text, from, to, count));
  return Value::text(std::move(result));
}

/// An indent is given as its text or as a number of spaces.
Result<std::string> indentArgument(const Call &call, size_t index, int64_t fallback) {
  if (call.has(index) && call.bound[index]->asText())
    return *call.bound[index]->asText();
  INGOT_ASSIGN(int64_t width, call.integer(index, fallback));
  size_t spaces = std::max<int64_t>(width, 0);
  INGOT_TRY(checkSize(spaces));
  INGOT_TRY(call.context.budget.spendBytes(spaces));
  return std::string(spaces, ' ');
}

Result<Value> indent(const Call &call) {
  if (!call.self.asText())
    return fail("'indent' needs a string, not {}", call.self.describe());
  INGOT_ASSIGN(std::string margin, indentArgument(call, 0, 4));
  // With a line break added, a final empty line counts as one.
  std::string text = *call.self.asText() + '\n';
  INGOT_ASSIGN(std::vector<std::string_view> lines, splitLines(text));
  std::string result = call.flag(1) ? margin : "";
  result += lines.front();
  for (std::string_view line : std::span(lines).subspan(1)) {
    result += '\n';
    if (!line.empty() || call.flag(2))
      result += margin;
    result += line;
    INGOT_TRY(checkSize(result.size()));
  }
  return Value::text(std::move(result));
}

/// transformers' own filter, which is `json.dumps` and escapes no HTML.
Result<Value> json(const Call &call) {
  JsonStyle style{.escapesNonAscii = call.flag(0), .sortsKeys = call.flag(3)};
  if (call.has(1)) {
    INGOT_ASSIGN(style.indent, indentArgument(call, 1, 0));
    style.itemSeparator = ",";
  }
  if (call.has(2)) {
    const List *pair = call.bound[2]->asList();
    if (!pair || pair->items.size() != 2 || !pair->items[0].asText() || !pair->items[1].asText())
      return fail("'tojson' needs two strings as 'separators'");
    INGOT_TRY(call.context.budget.spendBytes(pair->extent.weight));
    style.itemSeparator = *pair->items[0].asText();
    style.keySeparator = *pair->items[1].asText();
  }
  INGOT_TRY(call.context.budget.spendDecoding(call.self.weight()));
  INGOT_ASSIGN(std::string text, toJson(call.self, style));
  return Value::text(std::move(text));
}

Result<Value> orDefault(const Call &call) {
  bool isMissing = call.self.isUndefined() || (call.flag(1) && !call.self.isTrue());
  return isMissing ? call.bound[0].value_or(Value::text(std::string())) : call.self;
}

template <class Number>
std::optional<Number> parseNumber(const Value &value) {
  if (!value.asText())
    return std::nullopt;
  std::string_view text = strip(*value.asText(), Side::Both);
  if (text.starts_with('+'))
    text.remove_prefix(1);
  Number number{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Result<std::optional<double>> inputNumber(const Call &call) {
  if (call.self.isUndefined())
    return fail("cannot make a number of {}", call.self.describe());
  return call.self.asText() ? parseNumber<double>(call.self) : call.self.asNumber();
}

Result<Value> toReal(const Call &call) {
  INGOT_ASSIGN(std::optional<double> number, inputNumber(call));
  return number ? Value::real(*number) : call.bound[0].value_or(Value::real(0));
}

Result<Value> toInteger(const Call &call) {
  if (auto exact = call.self.asText() ? parseNumber<int64_t>(call.self) : call.self.asInteger())
    return Value::integer(*exact);
  INGOT_ASSIGN(std::optional<double> number, inputNumber(call));
  if (!number || std::isnan(*number))
    return call.bound[0].value_or(Value::integer(0));
  if (std::abs(*number) >= 0x1p63)
    return fail("the number {} does not fit in 64 bits", *number);
  return Value::integer(static_cast<int64_t>(*number));
}

Result<Value> absolute(const Call &call) {
  return applySign(call.self.asNumber().value_or(0) < 0 ? "-" : "+", call.self);
}

} // namespace

BuiltinTable scalarFilters() {
  static const std::vector<Builtin> table = {
      {"abs", absolute},
      {"capitalize", withCase<LetterCase::Capitalized>},
      {"d", orDefault, {"default_value", "boolean"}},
      {"default", orDefault, {"default_value", "boolean"}},
      {"float", toReal, {"default"}},
      {"indent", indent, {"width", "first", "blank"}},
      {"int", toInteger, {"default"}},
      {"lower", withCase<LetterCase::Lower>},
      {"replace", replaceText, {"old", "new", "count"}},
      // A prompt is not HTML, so there is no escaping to turn off.
      {"safe", string},
      {"string", string},
      {"title", withCase<LetterCase::TitleAfterGap>},
      {"tojson", json, {"ensure_ascii", "indent", "separators", "sort_keys"}},
      {"trim", trim, {"chars"}},
      {"upper", withCase<LetterCase::Upper>},
  };
  return table;
}

} // namespace ingot::jinja
