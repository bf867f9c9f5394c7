// The values of a template, which behave as Python's do.
#include "text/jinja/Value.h"

#include "text/jinja/Limits.h"

#include <algorithm>

namespace ingot::jinja {
namespace {

/// Keys that Python holds equal, such as 1, 1.0 and true, get the same spelling.
std::optional<std::string> spellOtherKey(const Value &key) {
  if (key.isNone())
    return "none";
  if (auto integer = key.asInteger())
    return std::to_string(*integer);
  if (auto number = key.asNumber())
    return fmt::format("{}", *number);
  return std::nullopt;
}

bool isTuple(const List &list) { return list.kind == ListKind::Tuple; }

bool haveEqualEntries(const Dict &left, const Dict &right) {
  auto isInRight = [&](const Dict::Entry &entry) {
    const Value *other = right.find(entry.first);
    return other && *other == entry.second;
  };
  return left.entries().size() == right.entries().size() &&
         std::ranges::all_of(left.entries(), isInRight);
}

} // namespace

Value Value::undefined(std::string_view name) {
  constexpr size_t longestShown = 100;
  return Value(Undefined{std::make_shared<const std::string>(name.substr(0, longestShown))});
}

Value Value::text(std::string value) {
  return Value(std::make_shared<const std::string>(std::move(value)));
}

Result<Value> Value::list(std::vector<Value> items, ListKind kind) {
  Extent extent;
  for (const Value &item : items)
    extent.include(item);
  INGOT_TRY(extent.check());
  return Value(std::make_shared<const List>(List{std::move(items), kind, extent}));
}

Result<Value> Value::dict(Dict entries) {
  entries.extent = {};
  for (const auto &[key, value] : entries.ordered) {
    entries.extent.include(key);
    entries.extent.include(value);
  }
  INGOT_TRY(entries.extent.check());
  return Value(std::make_shared<const Dict>(std::move(entries)));
}

Value Value::function(Function function) {
  return Value(std::make_shared<const Function>(std::move(function)));
}

Value Value::loop(Loop loop) { return Value(std::make_shared<const Loop>(std::move(loop))); }

std::optional<int64_t> Value::asInteger() const {
  if (const auto *boolean = std::get_if<bool>(&data))
    return *boolean;
  if (const auto *integer = std::get_if<int64_t>(&data))
    return *integer;
  return std::nullopt;
}

std::optional<double> Value::asNumber() const {
  if (const auto *real = std::get_if<double>(&data))
    return *real;
  return asInteger();
}

Dict *Value::asNamespace() const {
  const auto *members = std::get_if<Dict *>(&data);
  return members ? *members : nullptr;
}

bool Value::isTrue() const {
  if (auto number = asNumber())
    return *number != 0;
  if (const std::string *text = asText())
    return !text->empty();
  if (const List *list = asList())
    return !list->items.empty() || list->kind == ListKind::Generator;
  if (const Dict *dict = asDict())
    return !dict->entries().empty();
  return !isNone() && !isUndefined();
}

std::string Value::describe() const {
  if (const auto *undefined = std::get_if<Undefined>(&data))
    return fmt::format("the undefined '{}'", *undefined->name);
  if (isNone())
    return "none";
  if (isBoolean())
    return "a boolean";
  if (asNumber())
    return isReal() ? "a float" : "an integer";
  if (asText())
    return "a string";
  if (const List *list = asList())
    return isTuple(*list) ? "a tuple" : "a list";
  if (asDict())
    return "a dict";
  if (asNamespace())
    return "a namespace";
  return asLoop() ? "a loop" : "a function";
}

size_t Value::weight() const {
  if (const List *list = asList())
    return sizeof(Value) + list->extent.weight;
  if (const Dict *dict = asDict())
    return sizeof(Value) + dict->extent.weight;
  return sizeof(Value) + textBytes();
}

int Value::depth() const {
  if (const List *list = asList())
    return list->extent.depth;
  if (const Dict *dict = asDict())
    return dict->extent.depth;
  if (const Function *function = asFunction())
    return 1 + function->self.depth();
  if (const Loop *loop = asLoop())
    return 1 + loop->items.depth();
  return 0;
}

bool Value::operator==(const Value &other) const {
  if (asInteger() && other.asInteger())
    return asInteger() == other.asInteger();
  if (asNumber() && other.asNumber())
    return asNumber() == other.asNumber();
  if (data.index() != other.data.index())
    return false;
  if (asText())
    return *asText() == *other.asText();
  if (asList())
    return isTuple(*asList()) == isTuple(*other.asList()) &&
           asList()->items == other.asList()->items;
  if (asDict())
    return haveEqualEntries(*asDict(), *other.asDict());
  return asNamespace() == other.asNamespace() && asFunction() == other.asFunction() &&
         asLoop() == other.asLoop();
}

Result<std::partial_ordering> compare(const Value &left, const Value &right) {
  if (left.asInteger() && right.asInteger())
    return *left.asInteger() <=> *right.asInteger();
  if (left.asNumber() && right.asNumber())
    return *left.asNumber() <=> *right.asNumber();
  if (left.asText() && right.asText())
    return *left.asText() <=> *right.asText();
  if (!left.asList() || !right.asList() || isTuple(*left.asList()) != isTuple(*right.asList()))
    return fail("cannot order {} and {}", left.describe(), right.describe());

  const std::vector<Value> &first = left.asList()->items;
  const std::vector<Value> &second = right.asList()->items;
  auto [inFirst, inSecond] = std::ranges::mismatch(first, second);
  if (inFirst == first.end() || inSecond == second.end())
    return first.size() <=> second.size();
  return compare(*inFirst, *inSecond);
}

void Extent::include(const Value &value) {
  weight += value.weight();
  depth = std::max(depth, 1 + value.depth());
}

Status Extent::check() const {
  if (depth > maxNesting)
    return fail("lists and dicts are nested deeper than the limit of {}", maxNesting);
  return checkSize(weight);
}

void Dict::store(Index &index, std::string_view spelling, const Value &key, Value value) {
  auto [place, isNew] = index.emplace(spelling, ordered.size());
  if (isNew)
    ordered.emplace_back(key, std::move(value));
  else
    ordered[place->second].second = std::move(value);
}

Status Dict::set(const Value &key, Value value) {
  if (const std::string *text = key.asText())
    store(textKeys, *text, key, std::move(value));
  else if (std::optional<std::string> spelling = spellOtherKey(key))
    store(otherKeys, *spelling, key, std::move(value));
  else
    return fail("{} cannot be the key of a dict", key.describe());
  return {};
}

void Dict::set(std::string_view key, Value value) {
  store(textKeys, key, Value::text(key), std::move(value));
}

const Value *Dict::find(const Value &key) const {
  if (const std::string *text = key.asText())
    return find(*text);
  std::optional<std::string> spelling = spellOtherKey(key);
  auto place = spelling ? otherKeys.find(*spelling) : otherKeys.end();
  return place == otherKeys.end() ? nullptr : &ordered[place->second].second;
}

const Value *Dict::find(std::string_view key) const {
  auto place = textKeys.find(key);
  return place == textKeys.end() ? nullptr : &ordered[place->second].second;
}

} // namespace ingot::jinja
