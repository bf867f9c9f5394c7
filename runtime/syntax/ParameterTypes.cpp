// The types that a tool's schema allows its parameters, for calls whose text does not tell.
#include "runtime/syntax/ParameterTypes.h"

#include "runtime/grammar/Shape.h"

#include <nlohmann/json.hpp>

namespace ingot::syntax {

using grammar::SchemaReader;
using grammar::Shape;

/// Any type for a name that JSON Schema does not have.
static Types typeNamed(std::string_view name) {
  static const std::map<std::string_view, Types> types = {
      {"null", nullType},       {"boolean", booleanType}, {"integer", integerType},
      {"number", fractionType}, {"string", stringType},   {"array", arrayType},
      {"object", objectType}};
  auto found = types.find(name);
  return found == types.end() ? anyType : found->second;
}

static Types typesOfShape(const Shape &shape) {
  Types types = 0;
  for (std::string_view name : shape.types)
    types |= typeNamed(name);
  if (shape.values) {
    Types listed = 0;
    for (const nlohmann::ordered_json *value : *shape.values)
      listed |= typeNamed(grammar::typeOfValue(*value));
    return types & listed;
  }
  // Who gives a pattern or a length and no type means a string.
  const grammar::Language &text = shape.text;
  bool describesText = !text.matched.empty() || !shape.formats.empty() || text.least > 0 ||
                       text.most != grammar::unbounded;
  return types == anyType && describesText ? stringType : types;
}

static Types typesOfMember(SchemaReader &reader, const Shape &object, std::string_view name) {
  Result<SchemaReader::Shapes> shapes =
      reader.schemasOfMember(object, name).and_then([&](const grammar::Schemas &schemas) {
        return reader.shapesOf(schemas);
      });
  Types types = 0;
  for (const Shape *shape : shapes.value_or(SchemaReader::Shapes()))
    types |= typesOfShape(*shape);
  return types == 0 ? anyType : types;
}

/// A slip elsewhere in a schema must not turn a file's text into an object or a number.
static void addPlainTypes(const nlohmann::ordered_json &schema, ParameterTypes &parameters) {
  auto properties = schema.find("properties");
  if (properties == schema.end() || !properties->is_object())
    return;
  for (auto property = properties->begin(); property != properties->end(); ++property) {
    auto type = property->find("type");
    if (type == property->end() || !type->is_string() || parameters.of(property.key()) != anyType)
      continue;
    Types types = typeNamed(type->get_ref<const std::string &>());
    parameters.declared[property.key()] = types == fractionType ? types | integerType : types;
  }
}

ParameterTypes parameterTypesOf(const nlohmann::ordered_json &schema, grammar::Grammar &work) {
  grammar::Keywords unenforced;
  SchemaReader reader(work, schema, unenforced);
  ParameterTypes parameters;
  Types others = 0;
  for (const Shape *object : reader.shapesOf({&schema}).value_or(SchemaReader::Shapes())) {
    for (std::string_view name : object->names)
      parameters.declared[std::string(name)] |= typesOfMember(reader, *object, name);
    // No schema declares the empty name.
    others |= typesOfMember(reader, *object, "");
  }
  parameters.others = others == 0 ? anyType : others;
  addPlainTypes(schema, parameters);
  return parameters;
}

static Types typeOfText(std::string_view json) {
  switch (json.front()) {
  case 'n':
    return nullType;
  case 't':
  case 'f':
    return booleanType;
  case '"':
    return stringType;
  case '[':
    return arrayType;
  case '{':
    return objectType;
  default:
    if (json.front() != '-' && (json.front() < '0' || json.front() > '9'))
      return 0;
    // As for JSON Schema, 2.0 is an integer.
    size_t point = json.find_first_of(".eE");
    bool isWhole = point == json.npos ||
                   (json[point] == '.' && json.find_first_not_of('0', point + 1) == json.npos);
    return isWhole ? integerType : fractionType;
  }
}

bool isJsonOf(std::string_view text, Types types) {
  // The library takes a NUL for the end of the text.
  return !text.empty() && (typeOfText(text) & types) && text.find('\0') == text.npos &&
         nlohmann::ordered_json::accept(text);
}

} // namespace ingot::syntax
