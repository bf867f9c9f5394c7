// The methods of strings, dicts and `loop`. None changes its object.
#include "text/jinja/Access.h"
#include "text/jinja/Builtin.h"
#include "text/jinja/Printing.h"
#include "text/jinja/Strings.h"

#include <charconv>

namespace ingot::jinja {
namespace {

std::string_view selfText(const Call &call) { return *call.self.asText(); }

Result<Value> listOfTexts(const Call &call, std::span<const std::string_view> texts) {
  INGOT_TRY(call.context.budget.spend(stepsPerAllocation * texts.size()));
  std::vector<Value> items;
  for (std::string_view text : texts)
    items.push_back(Value::text(text));
  return Value::list(std::move(items));
}

template <LetterCase letterCase>
Result<Value> caseMethod(const Call &call) {
  return Value::text(changeCase(selfText(call), letterCase));
}

template <Side side>
Result<Value> stripped(const Call &call) {
  INGOT_ASSIGN(auto characters, call.optionalText(0));
  return Value::text(strip(selfText(call), side, characters));
}

Result<Value> splitText(const Call &call) {
  INGOT_ASSIGN(auto separator, call.optionalText(0));
  INGOT_ASSIGN(int64_t maxCuts, call.integer(1, -1));
  INGOT_ASSIGN(auto parts, split(selfText(call), separator, maxCuts));
  return listOfTexts(call, parts);
}

Result<Value> lines(const Call &call) {
  INGOT_ASSIGN(auto parts, splitLines(selfText(call)));
  return listOfTexts(call, parts);
}

/// `startswith` and `endswith`, which also take a tuple of choices.
template <Side side>
Result<Value> hasAffix(const Call &call) {
  INGOT_ASSIGN(Value given, call.required(0));
  INGOT_TRY(call.context.budget.spendBytes(given.weight()));
  const List *tuple = given.asList();
  for (const Value &choice : tuple ? std::span(tuple->items) : std::span<const Value>(&given, 1)) {
    const std::string *affix = choice.asText();
    if (!affix)
      return fail("'{}' needs a string, not {}", call.builtin.name, choice.describe());
    if (side == Side::Left ? selfText(call).starts_with(*affix) : selfText(call).ends_with(*affix))
      return Value::boolean(true);
  }
  return Value::boolean(false);
}

Result<Value> replaceMethod(const Call &call) {
  INGOT_ASSIGN(std::string_view from, call.text(0));
  INGOT_ASSIGN(std::string_view to, call.text(1));
  INGOT_ASSIGN(int64_t count, call.integer(2, -1));
  INGOT_ASSIGN(std::string result, replace(selfText(call), from, to, count));
  return Value::text(std::move(result));
}

Result<Value> find(const Call &call) {
  INGOT_ASSIGN(std::string_view needle, call.text(0));
  size_t found = findText(selfText(call), needle);
  if (found == std::string_view::npos)
    return Value::integer(-1);
  return Value::integer(countCharacters(selfText(call).substr(0, found)));
}

Result<Value> joinMethod(const Call &call) {
  INGOT_ASSIGN(Value items, call.required(0));
  INGOT_ASSIGN(const Builtin *filter, findFilter("join"));
  return (*filter)(items, {.positional = {call.self}}, call.context);
}

/// The argument that a field of a format names: by nothing, its position or its keyword.
Result<Value> findField(std::string_view field, const Arguments &arguments, size_t &nextPosition) {
  size_t position = field.empty() ? nextPosition++ : SIZE_MAX;
  bool isPosition = std::from_chars(field.begin(), field.end(), position).ptr == field.end();
  if (isPosition && position < arguments.positional.size())
    return arguments.positional[position];
  for (const auto &[name, value] : arguments.keywords)
    if (name == field)
      return value;
  return fail("'format' has no argument for '{{{}}}'; it supports plain fields only", field);
}

Result<Value> format(const Call &call) {
  std::string result;
  size_t nextPosition = 0;
  for (std::string_view rest = selfText(call); !rest.empty();) {
    bool isDoubled = rest.starts_with("{{") || rest.starts_with("}}");
    if (isDoubled || !rest.starts_with('{')) {
      result += rest.front();
      rest.remove_prefix(isDoubled ? 2 : 1);
      continue;
    }
    size_t end = rest.find('}');
    if (end == rest.npos)
      return fail("a '{{' in a format is never closed");
    INGOT_TRY(call.context.budget.spend(1 + call.arguments.keywords.size()));
    INGOT_ASSIGN(Value field, findField(rest.substr(1, end - 1), call.arguments, nextPosition));
    INGOT_ASSIGN(std::string text, toText(field, call.context.budget));
    result += text;
    INGOT_TRY(checkSize(result.size()));
    rest.remove_prefix(end + 1);
  }
  return Value::text(std::move(result));
}

Result<Value> get(const Call &call) {
  INGOT_ASSIGN(Value key, call.required(0));
  const Value *member = call.self.asDict()->find(key);
  return member ? *member : call.bound[1].value_or(Value());
}

Result<Value> keys(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  return Value::list(std::move(items));
}

Result<Value> values(const Call &call) {
  std::vector<Value> items;
  for (const Dict::Entry &entry : call.self.asDict()->entries())
    items.push_back(entry.second);
  INGOT_TRY(call.context.budget.spend(items.size()));
  return Value::list(std::move(items));
}

Result<Value> itemsMethod(const Call &call) {
  INGOT_ASSIGN(auto items, pairsOf(*call.self.asDict(), call.context.budget));
  return Value::list(std::move(items));
}

Result<Value> cycle(const Call &call) {
  const std::vector<Value> &choices = call.arguments.positional;
  if (choices.empty())
    return fail("'cycle' needs something to choose from");
  return choices[call.self.asLoop()->index % choices.size()];
}

} // namespace

BuiltinTable methodsOf(const Value &object) {
  static const std::vector<Builtin> ofText = {
      {"capitalize", caseMethod<LetterCase::Capitalized>},
      {"endswith", hasAffix<Side::Right>, {"suffix"}},
      {"find", find, {"sub"}},
      {.name = "format", .function = format, .isVariadic = true},
      {"join", joinMethod, {"iterable"}},
      {"lower", caseMethod<LetterCase::Lower>},
      {"lstrip", stripped<Side::Left>, {"chars"}},
      {"replace", replaceMethod, {"old", "new", "count"}},
      {"rstrip", stripped<Side::Right>, {"chars"}},
      {"split", splitText, {"sep", "maxsplit"}},
      {"splitlines", lines},
      {"startswith", hasAffix<Side::Left>, {"prefix"}},
      {"strip", stripped<Side::Both>, {"chars"}},
      {"title", caseMethod<LetterCase::TitleAfterNonLetter>},
      {"upper", caseMethod<LetterCase::Upper>},
  };
  static const std::vector<Builtin> ofDict = {
      {"get", get, {"key", "default"}},
      {"items", itemsMethod},
      {"keys", keys},
      {"values", values},
  };
  static const std::vector<Builtin> ofLoop = {
      {.name = "cycle", .function = cycle, .isVariadic = true},
  };
  if (object.asText())
    return ofText;
  if (object.asDict())
    return ofDict;
  return object.asLoop() ? ofLoop : BuiltinTable();
}

} // namespace ingot::jinja
