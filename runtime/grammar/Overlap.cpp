// Tells whether a value, or anything that is written for one shape, can have another shape.
#include "runtime/grammar/Overlap.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::grammar {
namespace {

using Json = nlohmann::ordered_json;
using Shapes = SchemaReader::Shapes;

/// Each pair of choices is compared.
constexpr size_t maxExclusiveChoices = 256;
/// How far into objects a difference is sought.
constexpr int maxTagDepth = 2;

/// Whatever the order of their members. `work` gains the values compared.
bool areEqual(const Json &left, const Json &right, size_t &work) {
  ++work;
  if (!left.is_structured() || left.type() != right.type() || left.size() != right.size())
    return !left.is_structured() && left == right;
  if (left.is_array())
    return std::equal(
        left.begin(), left.end(), right.begin(),
        [&](const Json &one, const Json &other) { return areEqual(one, other, work); });
  std::map<std::string_view, const Json *> members;
  for (const auto &[name, member] : right.get_ref<const Json::object_t &>())
    members[name] = &member;
  work += members.size();
  return std::ranges::all_of(left.get_ref<const Json::object_t &>(), [&](const auto &member) {
    auto found = members.find(member.first);
    return found != members.end() && areEqual(member.second, *found->second, work);
  });
}

Result<bool> admitsItems(SchemaReader &reader, const Shape &shape, const Json &array) {
  bool isAdmitted = array.size() >= shape.leastItems && array.size() <= shape.mostItems;
  for (size_t index = 0; isAdmitted && index < array.size(); ++index) {
    INGOT_ASSIGN(isAdmitted, admitsAny(reader, shape.schemasOfItem(index), array[index]));
  }
  return isAdmitted;
}

Result<bool> admitsMembers(SchemaReader &reader, const Shape &shape, const Json &object) {
  size_t required = 0;
  for (const auto &[name, member] : object.get_ref<const Json::object_t &>()) {
    INGOT_ASSIGN(Schemas schemas, reader.schemasOfMember(shape, name));
    INGOT_ASSIGN(bool admitsValue, admitsAny(reader, schemas, member));
    INGOT_ASSIGN(bool admitsName, admitsAny(reader, shape.schemasOfNames, Json(name)));
    if (!admitsValue || !admitsName)
      return false;
    required += shape.required.count(name);
  }
  return required == shape.required.size() && object.size() >= shape.leastMembers &&
         object.size() <= shape.mostMembers;
}

/// Leaves the list of values aside.
Result<bool> meetsKeywords(SchemaReader &reader, const Shape &shape, const Json &value) {
  INGOT_TRY(reader.grammar.spend(1));
  if (!shape.types.contains(typeOfValue(value)))
    return false;
  if (value.is_string())
    return reader.contains(shape.text, value.get_ref<const std::string &>(), "pattern");
  if (value.is_number())
    return shape.numbers.contains(value.get<long double>());
  if (value.is_array())
    return admitsItems(reader, shape, value);
  return value.is_object() ? admitsMembers(reader, shape, value) : true;
}

/// Compares pairs of shapes, and gives up on a pair rather than spend the request's limit on it.
class OverlapFinder {
public:
  explicit OverlapFinder(SchemaReader &reader) : reader(reader) {}

  Result<bool> mayOverlap(const Shapes &written, const Shapes &others, int depth) {
    for (const Shape *shape : written) {
      for (const Shape *other : others) {
        INGOT_ASSIGN(bool overlaps, mayOverlap(*shape, *other, depth));
        if (overlaps)
          return true;
      }
    }
    return false;
  }

private:
  static constexpr size_t maxComparisons = 4096;

  Result<bool> mayOverlap(const Shape &written, const Shape &other, int depth) {
    if (++comparisons > maxComparisons)
      return true;
    INGOT_TRY(reader.grammar.spend(1));
    if (written.values || other.values) {
      for (const Json *value : written.values ? *written.values : *other.values) {
        INGOT_ASSIGN(bool isShared, admits(reader, written.values ? other : written, *value));
        if (isShared)
          return true;
      }
      return false;
    }
    for (std::string_view type : written.types)
      if (type != "object" && other.types.contains(type))
        return true;
    if (!written.types.contains("object") || !other.types.contains("object"))
      return false;
    return depth == maxTagDepth ? true : mayOverlapAsObjects(written, other, depth);
  }

  Result<bool> mayOverlapAsObjects(const Shape &written, const Shape &other, int depth) {
    INGOT_TRY(reader.grammar.spend((written.names.size() + other.required.size()) / 16));
    auto hasPatterns = [](const Shape::Members &part) { return !part.patterned.empty(); };
    if (!written.isOpen && std::ranges::none_of(written.members, hasPatterns) &&
        !std::ranges::includes(Names(written.names.begin(), written.names.end()), other.required))
      return false;
    // Tags come first, since they settle it soonest.
    for (bool isTag : {true, false}) {
      for (std::string_view name : written.names) {
        if (!written.required.contains(name) && !other.required.contains(name))
          continue;
        INGOT_ASSIGN(const Shapes *own, shapesOfMember(written, name));
        if (isTag != (own->size() == 1 && own->front()->values))
          continue;
        INGOT_ASSIGN(const Shapes *theirs, shapesOfMember(other, name));
        INGOT_ASSIGN(bool overlaps, mayOverlap(*own, *theirs, depth + 1));
        if (!overlaps)
          return false;
      }
    }
    return true;
  }

  Result<const Shapes *> shapesOfMember(const Shape &shape, std::string_view name) {
    auto [entry, isNew] = members.try_emplace({&shape, name});
    if (isNew) {
      INGOT_ASSIGN(Schemas schemas, reader.schemasOfMember(shape, name));
      INGOT_ASSIGN(entry->second, reader.shapesOf(schemas));
    }
    return &entry->second;
  }

  SchemaReader &reader;
  std::map<std::pair<const Shape *, std::string_view>, Shapes> members;
  size_t comparisons = 0;
};

/// None, with the keyword noted as unenforced, if they are too many to compare.
Result<Shapes> shapesOfRivals(SchemaReader &reader, const Shape::Rivals &rivals) {
  if (!rivals.chosen)
    return reader.shapesOf({rivals.schemas});
  Shapes all;
  if (rivals.schemas->size() > maxExclusiveChoices) {
    reader.unenforced.insert(rivals.keyword());
    return all;
  }
  for (const Json &choice : *rivals.schemas) {
    if (&choice == rivals.chosen)
      continue;
    INGOT_ASSIGN(Shapes shapes, reader.shapesOf({&choice}));
    all.insert(all.end(), shapes.begin(), shapes.end());
  }
  return all;
}

} // namespace

Result<bool> admits(SchemaReader &reader, const Shape &shape, const Json &value) {
  if (shape.values) {
    size_t work = 0;
    bool isListed = std::ranges::any_of(
        *shape.values, [&](const Json *listed) { return areEqual(*listed, value, work); });
    INGOT_TRY(reader.grammar.spend(work / 16));
    if (!isListed)
      return false;
  }
  return meetsKeywords(reader, shape, value);
}

Result<bool> admitsAny(SchemaReader &reader, const Schemas &schemas, const Json &value) {
  if (schemas.empty())
    return true;
  INGOT_ASSIGN(Shapes shapes, reader.shapesOf(schemas));
  for (const Shape *shape : shapes) {
    INGOT_ASSIGN(bool isAdmitted, admits(reader, *shape, value));
    if (!isAdmitted)
      continue;
    for (const Shape::Rivals &rivals : shape->rivals)
      reader.unenforced.insert(rivals.keyword());
    return true;
  }
  return false;
}

Result<Schemas> valuesLeft(SchemaReader &reader, const Shape &shape) {
  Shapes others;
  for (const Shape::Rivals &rivals : shape.rivals) {
    INGOT_ASSIGN(Shapes shapes, shapesOfRivals(reader, rivals));
    others.insert(others.end(), shapes.begin(), shapes.end());
  }
  Schemas left;
  for (const Json *value : *shape.values) {
    INGOT_ASSIGN(bool isLeft, meetsKeywords(reader, shape, *value));
    for (size_t index = 0; isLeft && index < others.size(); ++index) {
      INGOT_TRY(reader.grammar.spend(1));
      INGOT_ASSIGN(bool isTaken, admits(reader, *others[index], *value));
      isLeft = !isTaken;
    }
    if (isLeft)
      left.push_back(value);
  }
  return left;
}

Status checkRivals(SchemaReader &reader, const Shape &shape) {
  for (const Shape::Rivals &rivals : shape.rivals) {
    if (reader.unenforced.contains(rivals.keyword()))
      continue;
    INGOT_ASSIGN(Shapes others, shapesOfRivals(reader, rivals));
    INGOT_ASSIGN(bool overlaps, OverlapFinder(reader).mayOverlap({&shape}, others, 0));
    if (overlaps)
      reader.unenforced.insert(rivals.keyword());
  }
  return {};
}

} // namespace ingot::grammar
