// The filters that look at the items of their input.
#include "text/jinja/Access.h"
#include "text/jinja/Builtin.h"
#include "text/jinja/Operators.h"
#include "text/jinja/Printing.h"
#include "text/jinja/Strings.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ingot::jinja {
namespace {

/// Follows a path such as `function.name` or `0`. With no path, gives the item itself.
Result<Value> follow(Value item, const std::optional<Value> &path, Budget &budget) {
  if (!path || path->isNone())
    return item;
  if (!path->asText())
    return getItem(item, *path, budget);
  INGOT_TRY(budget.spendDecoding(path->textBytes()));
  INGOT_ASSIGN(auto parts, split(*path->asText(), ".", -1));
  for (std::string_view part : parts) {
    uint32_t index = 0;
    bool isIndex =
        !part.empty() && std::from_chars(part.begin(), part.end(), index).ptr == part.end();
    INGOT_ASSIGN(item, getItem(item, isIndex ? Value::integer(index) : Value::text(part), budget));
  }
  return item;
}

/// What items are compared by.
struct SortKey {
  std::optional<Value> path;
  bool isCaseSensitive;

  Result<Value> of(const Value &item, Budget &budget) const {
    INGOT_ASSIGN(Value key, follow(item, path, budget));
    if (!key.asText() || isCaseSensitive)
      return key;
    INGOT_TRY(budget.spendDecoding(key.textBytes()));
    return Value::text(changeCase(*key.asText(), LetterCase::Lower));
  }
};

/// A merge sort of our own, because comparing can fail and need not be consistent (NaN).
Status sortByKey(std::span<std::pair<Value, Value>> keyed, bool descending, Budget &budget) {
  if (keyed.size() < 2)
    return {};
  size_t middle = keyed.size() / 2;
  INGOT_TRY(sortByKey(keyed.first(middle), descending, budget));
  INGOT_TRY(sortByKey(keyed.subspan(middle), descending, budget));
  std::vector<std::pair<Value, Value>> left(keyed.begin(), keyed.begin() + middle);
  for (size_t inLeft = 0, inRight = middle, done = 0; inLeft < left.size(); ++done) {
    bool takesRight = inRight < keyed.size();
    if (takesRight) {
      INGOT_ASSIGN(takesRight, applyComparison(descending ? ">" : "<", keyed[inRight].first,
                                               left[inLeft].first, budget));
    }
    keyed[done] = std::move(takesRight ? keyed[inRight++] : left[inLeft++]);
  }
  return {};
}

Result<std::vector<Value>> sorted(std::vector<Value> items, const SortKey &key, bool descending,
                                  Budget &budget) {
  std::vector<std::pair<Value, Value>> keyed;
  for (Value &item : items) {
    INGOT_ASSIGN(Value itemKey, key.of(item, budget));
    keyed.emplace_back(std::move(itemKey), std::move(item));
  }
  INGOT_TRY(sortByKey(keyed, descending, budget));
  for (size_t index = 0; index < items.size(); ++index)
    items[index] = std::move(keyed[index].second);
  return items;
}

Result<Value> sort(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  INGOT_ASSIGN(items, sorted(std::move(items), {call.bound[2], call.flag(1)}, call.flag(0),
                             call.context.budget));
  return Value::list(std::move(items));
}

Result<std::vector<Value>> inputPairs(const Call &call) {
  if (!call.self.asDict())
    return fail("'{}' needs a dict, not {}", call.builtin.name, call.self.describe());
  return pairsOf(*call.self.asDict(), call.context.budget);
}

Result<Value> sortDict(const Call &call) {
  INGOT_ASSIGN(auto pairs, inputPairs(call));
  INGOT_ASSIGN(auto by, call.optionalText(1));
  if (by && by != "key" && by != "value")
    return fail("'dictsort' sorts by 'key' or 'value', not '{}'", *by);
  SortKey key{Value::integer(by == "value"), call.flag(0)};
  INGOT_ASSIGN(pairs, sorted(std::move(pairs), key, call.flag(2), call.context.budget));
  return Value::list(std::move(pairs));
}

Result<Value> extreme(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  INGOT_ASSIGN(items, sorted(std::move(items), {call.bound[1], call.flag(0)},
                             call.builtin.name == "max", call.context.budget));
  return items.empty() ? Value::undefined(call.builtin.name) : items.front();
}

Result<Value> unique(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  SortKey key{call.bound[1], call.flag(0)};
  Dict seen;
  std::vector<Value> kept;
  for (const Value &item : items) {
    INGOT_ASSIGN(Value itemKey, key.of(item, call.context.budget));
    INGOT_TRY(call.context.budget.spendBytes(itemKey.weight()));
    if (!seen.find(itemKey))
      kept.push_back(item);
    INGOT_TRY(seen.set(itemKey, Value()));
  }
  return Value::list(std::move(kept), ListKind::Generator);
}

Result<Value> length(const Call &call) {
  if (const std::string *text = call.self.asText())
    return Value::integer(countCharacters(*text));
  if (const List *list = call.self.asList())
    return Value::integer(list->items.size());
  if (const Dict *dict = call.self.asDict())
    return Value::integer(dict->entries().size());
  if (call.self.isUndefined())
    return Value::integer(0);
  return fail("{} has no length", call.self.describe());
}

Result<Value> toList(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  return Value::list(std::move(items));
}

Result<Value> firstOrLast(const Call &call) {
  INGOT_ASSIGN(Value sequence, call.self.asList() || call.self.asText() ? call.self : toList(call));
  return getItem(sequence, Value::integer(call.builtin.name == "first" ? 0 : -1),
                 call.context.budget);
}

Result<Value> pairs(const Call &call) {
  INGOT_ASSIGN(auto items, call.self.isUndefined() ? std::vector<Value>() : inputPairs(call));
  return Value::list(std::move(items), ListKind::Generator);
}

Result<Value> reverse(const Call &call) {
  if (call.self.asText())
    return getSlice(call.self, Value(), Value(), Value::integer(-1), call.context.budget);
  INGOT_ASSIGN(auto items, call.items());
  std::ranges::reverse(items);
  return Value::list(std::move(items), ListKind::Generator);
}

Result<Value> join(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  INGOT_ASSIGN(std::string separator, call.bound[0] ? call.printed(0) : std::string());
  std::string result;
  for (size_t index = 0; index < items.size(); ++index) {
    INGOT_ASSIGN(Value item, follow(items[index], call.bound[1], call.context.budget));
    INGOT_ASSIGN(std::string text, toText(item, call.context.budget));
    result.append(index == 0 ? std::string_view() : separator).append(text);
    INGOT_TRY(checkSize(result.size()));
  }
  return Value::text(std::move(result));
}

Result<Value> sum(const Call &call) {
  INGOT_ASSIGN(auto items, call.items());
  Value total = call.bound[1].value_or(Value::integer(0));
  for (const Value &item : items) {
    INGOT_ASSIGN(Value term, follow(item, call.bound[0], call.context.budget));
    INGOT_ASSIGN(total, applyArithmetic("+", total, term, call.context.budget));
  }
  return total;
}

/// A filter or test that an argument names, with the arguments that follow the name.
struct Delegate {
  const Builtin *builtin;
  Arguments arguments;
};

Result<Delegate> findDelegate(const Call &call, size_t index,
                              Result<const Builtin *> (*find)(std::string_view)) {
  const std::vector<Value> &positional = call.arguments.positional;
  if (!positional[index].asText())
    return fail("'{}' needs a name, not {}", call.builtin.name, positional[index].describe());
  INGOT_ASSIGN(const Builtin *builtin, find(*positional[index].asText()));
  return Delegate{builtin,
                  {{positional.begin() + index + 1, positional.end()}, call.arguments.keywords}};
}

/// `map` and `select` take none and other false values for empty.
Result<std::vector<Value>> itemsUnlessFalse(const Call &call) {
  return call.self.isTrue() ? call.items() : std::vector<Value>();
}

Result<Value> mapAttribute(const Call &call) {
  static constexpr std::array<std::string_view, 2> parameters = {"attribute", "default"};
  INGOT_ASSIGN(auto bound, bindArguments("map", parameters, call.arguments));
  if (!bound[0])
    return fail("'map' needs a filter's name or 'attribute'");
  INGOT_ASSIGN(auto items, itemsUnlessFalse(call));
  for (Value &item : items) {
    INGOT_ASSIGN(item, follow(item, bound[0], call.context.budget));
    if (item.isUndefined() && bound[1] && !bound[1]->isNone())
      item = *bound[1];
  }
  return Value::list(std::move(items), ListKind::Generator);
}

Result<Value> map(const Call &call) {
  if (call.arguments.positional.empty())
    return mapAttribute(call);
  // Each `map` that names `map` recurses, and uses up one argument.
  if (call.arguments.positional.size() > maxNesting)
    return fail("'map' has more than the limit of {} arguments", maxNesting);
  INGOT_ASSIGN(Delegate filter, findDelegate(call, 0, findFilter));
  INGOT_ASSIGN(auto items, itemsUnlessFalse(call));
  for (Value &item : items) {
    INGOT_ASSIGN(item, (*filter.builtin)(item, filter.arguments, call.context));
  }
  return Value::list(std::move(items), ListKind::Generator);
}

/// `select`, `reject`, `selectattr` and `rejectattr`.
Result<Value> select(const Call &call) {
  const std::vector<Value> &positional = call.arguments.positional;
  bool keepsMatches = call.builtin.name.starts_with("select");
  std::optional<Value> path;
  if (call.builtin.name.ends_with("attr")) {
    if (positional.empty())
      return fail("'{}' needs an attribute's name", call.builtin.name);
    path = positional.front();
  }
  std::optional<Delegate> test;
  if (size_t nameIndex = path ? 1 : 0; nameIndex < positional.size()) {
    INGOT_ASSIGN(test, findDelegate(call, nameIndex, findTest));
  }

  INGOT_ASSIGN(auto items, itemsUnlessFalse(call));
  std::vector<Value> kept;
  for (const Value &item : items) {
    INGOT_ASSIGN(Value verdict, follow(item, path, call.context.budget));
    if (test) {
      INGOT_ASSIGN(verdict, (*test->builtin)(verdict, test->arguments, call.context));
    }
    if (verdict.isTrue() == keepsMatches)
      kept.push_back(item);
  }
  return Value::list(std::move(kept), ListKind::Generator);
}

} // namespace

BuiltinTable sequenceFilters() {
  static const std::vector<Builtin> table = {
      {"count", length},
      {"dictsort", sortDict, {"case_sensitive", "by", "reverse"}},
      {"first", firstOrLast},
      {"items", pairs},
      {"join", join, {"d", "attribute"}},
      {"last", firstOrLast},
      {"length", length},
      {"list", toList},
      {.name = "map", .function = map, .isVariadic = true},
      {"max", extreme, {"case_sensitive", "attribute"}},
      {"min", extreme, {"case_sensitive", "attribute"}},
      {.name = "reject", .function = select, .isVariadic = true},
      {.name = "rejectattr", .function = select, .isVariadic = true},
      {"reverse", reverse},
      {.name = "select", .function = select, .isVariadic = true},
      {.name = "selectattr", .function = select, .isVariadic = true},
      {"sort", sort, {"reverse", "case_sensitive", "attribute"}},
      {"sum", sum, {"attribute", "start"}},
      {"unique", unique, {"case_sensitive", "attribute"}},
  };
  return table;
}

} // namespace ingot::jinja
