// Reads JSON Schemas into alternatives that have no `$ref`, `allOf`, `anyOf` or `oneOf` left.
#include "runtime/grammar/Shape.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace ingot::grammar {
namespace {

using Json = nlohmann::ordered_json;

const Names allTypes = {"array", "boolean", "integer", "null", "number", "object", "string"};

/// The keywords that a shape holds. The others lead to more schemas, or are annotations.
const Names shapeKeywords = {"type",
                             "const",
                             "enum",
                             "not",
                             "minLength",
                             "maxLength",
                             "pattern",
                             "format",
                             "minimum",
                             "maximum",
                             "exclusiveMinimum",
                             "exclusiveMaximum",
                             "multipleOf",
                             "items",
                             "prefixItems",
                             "minItems",
                             "maxItems",
                             "uniqueItems",
                             "properties",
                             "required",
                             "minProperties",
                             "maxProperties",
                             "patternProperties",
                             "additionalProperties",
                             "propertyNames"};

const Names omittedKeywords = {"$dynamicRef",  "$recursiveRef",     "contains",
                               "dependencies", "dependentRequired", "dependentSchemas",
                               "if",           "unevaluatedItems",  "unevaluatedProperties"};

/// Some clients write null for a keyword that they have no value for.
const Json *find(const Json &schema, const char *keyword) {
  auto found = schema.find(keyword);
  bool isAbsent = found == schema.end() || (found->is_null() && found.key() != "const");
  return isAbsent ? nullptr : &*found;
}

bool isTrue(const Json *value) { return value && value->is_boolean() && value->get<bool>(); }

const Json::object_t &membersOf(const Json &object) {
  return object.get_ref<const Json::object_t &>();
}

/// The items of a keyword's list; none if it is absent.
Result<std::span<const Json>> listOf(const Json &schema, const char *keyword) {
  const Json *list = find(schema, keyword);
  if (list && !list->is_array())
    return fail("'{}' should be an array, not {}", keyword, list->type_name());
  return list ? std::span(list->get_ref<const Json::array_t &>()) : std::span<const Json>();
}

Result<const Json::object_t *> mapOf(const Json &schema, const char *keyword) {
  static const Json::object_t none;
  const Json *map = find(schema, keyword);
  if (map && !map->is_object())
    return fail("'{}' should be an object, not {}", keyword, map->type_name());
  return map ? &membersOf(*map) : &none;
}

Result<std::string_view> textOf(const Json &value, std::string_view keyword) {
  if (!value.is_string())
    return fail("'{}' holds {} where a string belongs", keyword, value.type_name());
  return value.get_ref<const std::string &>();
}

/// Narrows a range by the keywords "min" and "max" + `noun`.
Status readCounts(const Json &schema, const std::string &noun, uint32_t &least, uint32_t &most) {
  for (const std::string &keyword : {"min" + noun, "max" + noun}) {
    const Json *found = find(schema, keyword.c_str());
    if (!found)
      continue;
    if (typeOfValue(*found) != "integer" || found->get<double>() < 0)
      return fail("'{}' should be an integer of at least 0", keyword);
    auto count = static_cast<uint32_t>(std::min<double>(found->get<double>(), unbounded));
    if (keyword.starts_with("min"))
      least = std::max(least, count);
    else
      most = std::min(most, count);
  }
  return {};
}

Result<Names> typesOf(const Json &schema) {
  const Json *declared = find(schema, "type");
  if (!declared)
    return allTypes;
  Names types;
  // Iterating over a single string yields that string.
  for (const Json &item : *declared) {
    INGOT_ASSIGN(std::string_view type, textOf(item, "type"));
    auto known = std::ranges::find_if(allTypes, [&](std::string_view name) {
      return std::ranges::equal(name, type, {}, {}, [](uint8_t c) { return std::tolower(c); });
    });
    if (known == allTypes.end())
      return fail("'type' is '{}', which JSON Schema does not have", type);
    types.insert(*known);
  }
  if (types.contains("number"))
    types.insert("integer");
  return types;
}

/// The values in `value`, with a long text counting as several.
size_t sizeOf(const Json &value, size_t levels) {
  constexpr size_t bytesPerValue = 64;
  size_t size = 1;
  if (value.is_string())
    size += value.get_ref<const std::string &>().size() / bytesPerValue;
  if (value.is_array() && levels > 0)
    for (const Json &item : value)
      size += sizeOf(item, levels - 1);
  if (value.is_object() && levels > 0)
    for (const auto &[name, member] : membersOf(value))
      size += name.size() / bytesPerValue + sizeOf(member, levels - 1);
  return size;
}

/// Keeps the values that `const` and `enum` list.
Status readValues(Shape &shape, const Json &schema, Grammar &grammar) {
  for (const char *keyword : {"const", "enum"}) {
    const Json *found = find(schema, keyword);
    if (!found)
      continue;
    INGOT_TRY(grammar.spend(sizeOf(*found, SIZE_MAX)));
    std::span<const Json> listed(found, 1);
    if (keyword == std::string_view("enum")) {
      INGOT_ASSIGN(listed, listOf(schema, keyword));
    }
    if (!shape.values) {
      shape.values.emplace();
      for (const Json &value : listed)
        shape.values->push_back(&value);
      continue;
    }
    auto textFor = [](const Json &value) {
      bool isWhole = value.is_number_float() && typeOfValue(value) == "integer";
      return isWhole ? fmt::format("{:.0f}", value.get<double>()) : value.dump();
    };
    std::set<std::string> texts;
    for (const Json &value : listed)
      texts.insert(textFor(value));
    std::erase_if(*shape.values, [&](const Json *kept) { return !texts.contains(textFor(*kept)); });
  }
  return {};
}

/// Takes out what a simple `not` names: whole types, or listed strings.
Status readNegation(Shape &shape, const Json &negated, Grammar &grammar) {
  shape.rivals.push_back({&negated});
  if (isTrue(&negated))
    shape.types.clear();
  if (!negated.is_object())
    return {};
  auto hasOnly = [&](const Names &keywords) {
    return std::ranges::all_of(membersOf(negated),
                               [&](const auto &member) { return keywords.contains(member.first); });
  };
  INGOT_ASSIGN(Names types, typesOf(negated));
  if (hasOnly({"type"}) && (types.contains("number") || !types.contains("integer")))
    std::erase_if(shape.types, [&](std::string_view type) { return types.contains(type); });
  if (hasOnly({"type", "const", "enum"}) && types.contains("string")) {
    Shape listing;
    INGOT_TRY(readValues(listing, negated, grammar));
    for (const Json *value : listing.values.value_or(Schemas()))
      if (value->is_string())
        shape.text.excluded.insert(value->get_ref<const std::string &>());
  }
  return {};
}

} // namespace

std::string_view typeOfValue(const Json &value) {
  bool isWhole = value.is_number() && std::trunc(value.get<double>()) == value.get<double>();
  return isWhole ? "integer" : value.type_name();
}

Schemas Shape::schemasOfItem(size_t index) const {
  Schemas schemas;
  for (const Items &part : items)
    if (const Json *schema = index < part.prefix.size() ? &part.prefix[index] : part.rest)
      schemas.push_back(schema);
  return schemas;
}

SchemaReader::SchemaReader(Grammar &grammar, const Json &root, Keywords &unenforced)
    : grammar(grammar), unenforced(unenforced), strings(grammar), root(root), references(root) {}

SchemaReader::~SchemaReader() = default;

Result<SchemaReader::Shapes> SchemaReader::shapesOf(const Schemas &schemas) {
  if (auto known = alternatives.find(schemas); known != alternatives.end()) {
    INGOT_TRY(grammar.spend(known->second.size()));
    return known->second;
  }
  std::vector<Draft> drafts(1);
  for (const Json *schema : schemas)
    INGOT_TRY(narrow(drafts, *schema, 0));
  Shapes found;
  for (const Draft &draft : drafts) {
    auto known = shapes.find(draft);
    if (known == shapes.end()) {
      INGOT_ASSIGN(Shape shape, shapeOf(draft));
      known = shapes.emplace(draft, std::move(shape)).first;
    }
    if (!known->second.types.empty())
      found.push_back(&known->second);
  }
  return alternatives[schemas] = found;
}

Result<std::vector<SchemaReader::Draft>> SchemaReader::copyOf(const std::vector<Draft> &drafts) {
  for (const auto &[parts, rivals] : drafts)
    INGOT_TRY(grammar.spend(1 + parts.size() + rivals.size()));
  return drafts;
}

Status SchemaReader::narrow(std::vector<Draft> &drafts, const Json &schema, size_t depth) {
  if (schema.is_boolean()) {
    if (!isTrue(&schema))
      drafts.clear();
    return grammar.spend(1);
  }
  if (!schema.is_object())
    return fail("a schema should be an object or a boolean, not {}", schema.type_name());
  if (depth == maxSchemaDepth)
    return fail(
        "schemas and '$ref's are nested more than {} deep, or a '$ref' leads back to itself "
        "with no object or array between",
        maxSchemaDepth);
  INGOT_TRY(grammar.spend(schema.size() + drafts.size()));
  // OpenAPI's `nullable` overrules all other keywords.
  std::vector<Draft> nulls;
  if (isTrue(find(schema, "nullable"))) {
    static const Json nullSchema = {{"type", "null"}};
    INGOT_ASSIGN(nulls, copyOf(drafts));
    INGOT_TRY(narrow(nulls, nullSchema, depth));
  }

  if (const Json *reference = find(schema, "$ref")) {
    INGOT_ASSIGN(std::string_view path, textOf(*reference, "$ref"));
    INGOT_TRY(grammar.spend(sizeOf(*reference, 0)));
    INGOT_ASSIGN(const Json *target, references.resolve(path));
    if (target)
      INGOT_TRY(narrow(drafts, *target, depth + 1));
    else
      unenforced.insert("$ref");
  }
  // Pointers inside such a schema start from it, but are read from the root.
  if (&schema != &root && find(schema, "$id") &&
      (find(schema, "$defs") || find(schema, "definitions")))
    unenforced.insert("$id");
  INGOT_ASSIGN(std::span<const Json> all, listOf(schema, "allOf"));
  for (const Json &part : all)
    INGOT_TRY(narrow(drafts, part, depth + 1));

  bool isPart = false;
  for (const auto &[keyword, value] : membersOf(schema)) {
    isPart |= shapeKeywords.contains(keyword);
    if (omittedKeywords.contains(keyword) && !value.is_null())
      unenforced.insert(keyword);
  }
  for (auto &[parts, rivals] : drafts) {
    INGOT_TRY(grammar.spend(parts.size() / 16));
    if (isPart && std::ranges::find(parts, &schema) == parts.end())
      parts.push_back(&schema);
  }
  for (const char *keyword : {"anyOf", "oneOf"})
    if (find(schema, keyword))
      INGOT_TRY(narrowByChoices(drafts, schema, keyword, depth));
  drafts.insert(drafts.end(), nulls.begin(), nulls.end());
  return {};
}

Status SchemaReader::narrowByChoices(std::vector<Draft> &drafts, const Json &schema,
                                     const char *keyword, size_t depth) {
  // pydantic does not list a tag that has a default as required, but cannot do without it.
  const Json *discriminator = find(schema, "discriminator");
  if (const Json *tag = discriminator ? find(*discriminator, "propertyName") : nullptr;
      tag && tag->is_string()) {
    std::unique_ptr<Json> &requirement = discriminators[&schema];
    if (!requirement)
      requirement = std::make_unique<Json>(Json::object({{"required", Json::array({*tag})}}));
    INGOT_TRY(narrow(drafts, *requirement, depth));
  }
  INGOT_ASSIGN(std::span<const Json> choices, listOf(schema, keyword));
  const Json *exclusive = keyword == std::string_view("oneOf") ? find(schema, keyword) : nullptr;
  std::vector<Draft> narrowed;
  for (const Json &choice : choices) {
    INGOT_ASSIGN(std::vector<Draft> chosen, copyOf(drafts));
    INGOT_TRY(narrow(chosen, choice, depth + 1));
    for (Draft &draft : chosen) {
      Shape::Rivals others{exclusive, &choice};
      if (exclusive && std::ranges::find(draft.second, others) == draft.second.end())
        draft.second.push_back(others);
      narrowed.push_back(std::move(draft));
    }
  }
  drafts = std::move(narrowed);
  return {};
}

Result<Shape> SchemaReader::shapeOf(const Draft &draft) {
  const Schemas &parts = draft.first;
  Shape shape;
  shape.types = allTypes;
  shape.rivals = draft.second;
  // A shape has the memory of some tens of values.
  INGOT_TRY(grammar.spend(16));
  for (const Json *part : parts) {
    INGOT_TRY(grammar.spend(sizeOf(*part, 2)));
    INGOT_ASSIGN(Names types, typesOf(*part));
    std::erase_if(shape.types, [&](std::string_view type) { return !types.contains(type); });
    INGOT_TRY(readValues(shape, *part, grammar));
    if (const Json *negated = find(*part, "not"))
      INGOT_TRY(readNegation(shape, *negated, grammar));
  }
  bool declaresMembers = false;
  for (const Json *part : parts) {
    if (shape.types.contains("string"))
      INGOT_TRY(readString(shape, *part));
    if (shape.types.contains("integer"))
      INGOT_TRY(readNumber(shape, *part));
    if (shape.types.contains("array"))
      INGOT_TRY(readArray(shape, *part));
    if (shape.types.contains("object"))
      INGOT_TRY(readObject(shape, *part));
    declaresMembers |= find(*part, "properties") || find(*part, "patternProperties");
  }
  shape.isOpen |= !declaresMembers;
  Names seen;
  shape.names.insert(shape.names.end(), shape.required.begin(), shape.required.end());
  std::erase_if(shape.names, [&](std::string_view name) { return !seen.insert(name).second; });
  return shape;
}

Result<const Pattern *> SchemaReader::patternOf(std::string_view text) {
  auto known = patterns.find(text);
  if (known == patterns.end()) {
    // Each character may become an expression of its own.
    INGOT_TRY(grammar.spend(4 * text.size()));
    Result<std::optional<Pattern>> pattern = readPattern(text);
    if (!pattern)
      return fail("'pattern': {}", pattern.error().message);
    known = patterns.emplace(text, std::move(*pattern)).first;
  }
  return known->second ? &*known->second : nullptr;
}

Status SchemaReader::readString(Shape &shape, const Json &schema) {
  if (const Json *found = find(schema, "pattern")) {
    INGOT_ASSIGN(std::string_view text, textOf(*found, "pattern"));
    INGOT_ASSIGN(const Pattern *pattern, patternOf(text));
    if (pattern) {
      INGOT_TRY(grammar.spend(pattern->matched.size() + pattern->unmatched.size()));
      shape.text.require(*pattern);
    } else {
      unenforced.insert("pattern");
    }
  }
  if (const Json *format = find(schema, "format"); format && format->is_string())
    if (const Pattern *pattern = patternOfFormat(format->get_ref<const std::string &>()))
      shape.formats.push_back(pattern);
  return readCounts(schema, "Length", shape.text.least, shape.text.most);
}

Status SchemaReader::readNumber(Shape &shape, const Json &schema) {
  for (auto [inclusive, exclusive, bounds] :
       {std::tuple("minimum", "exclusiveMinimum", &shape.numbers.lower),
        std::tuple("maximum", "exclusiveMaximum", &shape.numbers.upper)}) {
    for (const char *keyword : {inclusive, exclusive}) {
      const Json *bound = find(schema, keyword);
      // Until draft 6, and in OpenAPI 3.0, the second keyword is a flag on the first.
      if (!bound || (keyword == exclusive && bound->is_boolean()))
        continue;
      if (!bound->is_number())
        return fail("'{}' should be a number, not {}", keyword, bound->type_name());
      bounds->push_back(
          {bound->get<long double>(), keyword == exclusive || isTrue(find(schema, exclusive))});
    }
  }
  if (const Json *divisor = find(schema, "multipleOf")) {
    if (!divisor->is_number() || divisor->get<double>() <= 0)
      return fail("'multipleOf' should be a number above 0");
    if (!shape.numbers.keepMultiplesOf(divisor->get<long double>()))
      unenforced.insert("multipleOf");
  }
  return {};
}

Status SchemaReader::readArray(Shape &shape, const Json &schema) {
  // Until draft 2020-12, `items` held a tuple's schemas.
  const Json *items = find(schema, "items");
  bool isOldTuple = items && items->is_array();
  INGOT_ASSIGN(std::span<const Json> prefix, listOf(schema, isOldTuple ? "items" : "prefixItems"));
  shape.items.push_back({prefix, isOldTuple ? find(schema, "additionalItems") : items});
  INGOT_TRY(readCounts(schema, "Items", shape.leastItems, shape.mostItems));
  if (isTrue(find(schema, "uniqueItems")) && shape.mostItems > 1)
    unenforced.insert("uniqueItems");
  return {};
}

Status SchemaReader::readObject(Shape &shape, const Json &schema) {
  Shape::Members &members = shape.members.emplace_back();
  members.rest = find(schema, "additionalProperties");
  shape.isOpen |= members.rest != nullptr && *members.rest != false;
  INGOT_ASSIGN(const Json::object_t *properties, mapOf(schema, "properties"));
  for (const auto &[name, property] : *properties) {
    members.named[name] = &property;
    shape.names.emplace_back(name);
  }
  INGOT_ASSIGN(const Json::object_t *patterned, mapOf(schema, "patternProperties"));
  for (const auto &[text, property] : *patterned) {
    INGOT_ASSIGN(const Pattern *pattern, patternOf(text));
    if (pattern && pattern->matched.size() == 1 && pattern->unmatched.empty()) {
      members.patterned.emplace_back(&pattern->matched.front(), &property);
    } else {
      unenforced.insert("patternProperties");
      members.rest = patterned->size() == 1 ? &property : nullptr;
      shape.isOpen = true;
    }
  }
  // Hand-written schemas put `"required": true` in the property, as draft 3 did.
  if (const Json *required = find(schema, "required"); required && !required->is_boolean()) {
    INGOT_ASSIGN(std::span<const Json> list, listOf(schema, "required"));
    for (const Json &item : list) {
      INGOT_ASSIGN(std::string_view name, textOf(item, "required"));
      shape.required.insert(name);
    }
  }
  if (const Json *names = find(schema, "propertyNames"))
    shape.schemasOfNames.push_back(names);
  return readCounts(schema, "Properties", shape.leastMembers, shape.mostMembers);
}

Result<bool> SchemaReader::contains(const Language &language, std::string_view text,
                                    const char *keyword) {
  INGOT_ASSIGN(std::optional<bool> isInside, strings.contains(language, text));
  if (!isInside)
    unenforced.insert(keyword);
  return isInside.value_or(true);
}

Result<Schemas> SchemaReader::schemasOfMember(const Shape &shape, std::string_view name) {
  INGOT_TRY(grammar.spend(shape.members.size()));
  Schemas schemas;
  for (const Shape::Members &part : shape.members) {
    size_t before = schemas.size();
    if (auto found = part.named.find(name); found != part.named.end())
      schemas.push_back(found->second);
    for (auto [regex, schema] : part.patterned) {
      INGOT_ASSIGN(bool matches, contains({{regex}, {}, {}}, name, "patternProperties"));
      if (matches)
        schemas.push_back(schema);
    }
    if (schemas.size() == before && part.rest)
      schemas.push_back(part.rest);
  }
  return schemas;
}

} // namespace ingot::grammar
