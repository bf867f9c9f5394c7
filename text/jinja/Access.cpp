// Reads the parts of a value: attributes, items, slices, and what a loop over it yields.
#include "text/jinja/Access.h"

#include "text/jinja/Builtin.h"
#include "text/jinja/Strings.h"

#include <algorithm>

namespace ingot::jinja {
namespace {

/// A string seen as the sequence of characters that Python indexes.
class Characters {
public:
  static Result<Characters> of(std::string_view text, Budget &budget) {
    INGOT_TRY(budget.spendDecoding(text.size()));
    return Characters(text);
  }

  int64_t size() const { return std::ssize(offsets) - 1; }
  std::string_view operator[](size_t index) const {
    return text.substr(offsets[index], offsets[index + 1] - offsets[index]);
  }

private:
  explicit Characters(std::string_view text) : text(text), offsets(characterOffsets(text)) {}

  std::string_view text;
  std::vector<uint32_t> offsets;
};

std::optional<size_t> resolveIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size)
    return std::nullopt;
  return index < 0 ? index + size : index;
}

struct SliceRange {
  int64_t start;
  int64_t step;
  int64_t count;

  size_t operator[](int64_t index) const { return start + index * step; }
};

Result<SliceRange> resolveSlice(const Value &start, const Value &stop, const Value &step,
                                int64_t size) {
  for (const Value *bound : {&start, &stop, &step})
    if (!bound->isNone() && !bound->asInteger())
      return fail("a slice's bound is {}, not an integer", bound->describe());
  int64_t stride = step.asInteger().value_or(1);
  if (stride == 0)
    return fail("a slice's step is 0");
  int64_t lowest = stride > 0 ? 0 : -1;
  int64_t highest = stride > 0 ? size : size - 1;
  auto resolve = [&](const Value &bound, int64_t fallback) {
    std::optional<int64_t> index = bound.asInteger();
    return index ? std::clamp(*index < 0 ? *index + size : *index, lowest, highest) : fallback;
  };
  int64_t first = resolve(start, stride > 0 ? lowest : highest);
  int64_t end = resolve(stop, stride > 0 ? highest : lowest);
  return SliceRange{first, stride, static_cast<int64_t>(rangeLength(first, end, stride))};
}

Value loopAttribute(const Loop &loop, std::string_view name) {
  const std::vector<Value> &items = loop.items.asList()->items;
  size_t remaining = items.size() - loop.index;
  if (name == "index" || name == "index0")
    return Value::integer(loop.index + (name == "index"));
  if (name == "revindex" || name == "revindex0")
    return Value::integer(remaining - (name == "revindex0"));
  if (name == "depth" || name == "depth0")
    return Value::integer(name == "depth");
  if (name == "first")
    return Value::boolean(loop.index == 0);
  if (name == "last")
    return Value::boolean(remaining == 1);
  if (name == "length")
    return Value::integer(items.size());
  if (name == "previtem" && loop.index > 0)
    return items[loop.index - 1];
  if (name == "nextitem" && remaining > 1)
    return items[loop.index + 1];
  return Value::undefined(name);
}

} // namespace

Result<Value> getAttribute(const Value &object, std::string_view name) {
  if (object.isUndefined())
    return fail("cannot read '{}' of {}", name, object.describe());
  if (const Builtin *method = findMethod(object, name))
    return Value::function({.builtin = method, .self = object});
  if (const Loop *loop = object.asLoop())
    return loopAttribute(*loop, name);
  const Dict *members = object.asDict() ? object.asDict() : object.asNamespace();
  const Value *member = members ? members->find(name) : nullptr;
  return member ? *member : Value::undefined(name);
}

Result<Value> getItem(const Value &object, const Value &key, Budget &budget) {
  INGOT_TRY(budget.spendBytes(key.textBytes()));
  if (const Value *member = object.asDict() ? object.asDict()->find(key) : nullptr)
    return *member;
  if (const std::string *name = key.asText())
    return getAttribute(object, *name);
  if (object.isUndefined())
    return fail("cannot read an item of {}", object.describe());
  std::optional<int64_t> index = key.asInteger();
  if (!index)
    return Value::undefined("item");

  if (const List *list = object.asList()) {
    if (std::optional<size_t> place = resolveIndex(*index, std::ssize(list->items)))
      return list->items[*place];
  } else if (const std::string *text = object.asText()) {
    INGOT_ASSIGN(Characters characters, Characters::of(*text, budget));
    if (std::optional<size_t> place = resolveIndex(*index, characters.size()))
      return Value::text(characters[*place]);
  }
  return Value::undefined(fmt::format("item {}", *index));
}

Result<Value> getSlice(const Value &object, const Value &start, const Value &stop,
                       const Value &step, Budget &budget) {
  if (const std::string *text = object.asText()) {
    INGOT_ASSIGN(Characters characters, Characters::of(*text, budget));
    INGOT_ASSIGN(SliceRange range, resolveSlice(start, stop, step, characters.size()));
    std::string result;
    for (int64_t index = 0; index < range.count; ++index)
      result += characters[range[index]];
    return Value::text(std::move(result));
  }
  const List *list = object.asList();
  if (!list)
    return fail("cannot slice {}", object.describe());
  INGOT_ASSIGN(SliceRange range, resolveSlice(start, stop, step, std::ssize(list->items)));
  INGOT_TRY(budget.spendBytes(range.count * sizeof(Value)));
  std::vector<Value> items;
  items.reserve(range.count);
  for (int64_t index = 0; index < range.count; ++index)
    items.push_back(list->items[range[index]]);
  return Value::list(std::move(items), list->kind);
}

Result<std::vector<Value>> itemsOf(const Value &value, Budget &budget) {
  std::vector<Value> items;
  if (const List *list = value.asList()) {
    items = list->items;
  } else if (const Dict *dict = value.asDict()) {
    for (const Dict::Entry &entry : dict->entries())
      items.push_back(entry.first);
  } else if (const std::string *text = value.asText()) {
    INGOT_ASSIGN(Characters characters, Characters::of(*text, budget));
    INGOT_TRY(checkSize(characters.size() * sizeof(Value)));
    INGOT_TRY(budget.spend(stepsPerAllocation * characters.size()));
    for (int64_t index = 0; index < characters.size(); ++index)
      items.push_back(Value::text(characters[index]));
  } else if (!value.isUndefined()) {
    return fail("cannot loop over {}", value.describe());
  }
  INGOT_TRY(budget.spend(items.size()));
  return items;
}

Result<std::vector<Value>> pairsOf(const Dict &dict, Budget &budget) {
  INGOT_TRY(budget.spend((2 + stepsPerAllocation) * dict.entries().size()));
  std::vector<Value> pairs;
  for (const auto &[key, value] : dict.entries()) {
    INGOT_ASSIGN(Value pair, Value::list({key, value}, ListKind::Tuple));
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

uint64_t rangeLength(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? start >= stop : start <= stop)
    return 0;
  // Unsigned, because the distance between two int64_t may not be one.
  auto distance =
      step > 0 ? static_cast<uint64_t>(stop) - start : static_cast<uint64_t>(start) - stop;
  auto stride = step > 0 ? static_cast<uint64_t>(step) : -static_cast<uint64_t>(step);
  return (distance - 1) / stride + 1;
}

} // namespace ingot::jinja
