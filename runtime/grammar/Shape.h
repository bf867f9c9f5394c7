// Reads JSON Schemas into alternatives that have no `$ref`, `allOf`, `anyOf` or `oneOf` left.
#pragma once

#include "runtime/grammar/JsonSchema.h"
#include "runtime/grammar/References.h"
#include "runtime/grammar/StringRules.h"

#include <memory>

namespace ingot::grammar {

/// Schemas that all hold for one value. None allows anything.
using Schemas = std::vector<const nlohmann::ordered_json *>;
using Names = std::set<std::string_view>;

/// Through references too.
inline constexpr size_t maxSchemaDepth = 128;

/// What the keywords of several schemas demand together. It refers to those schemas.
struct Shape {
  using Json = nlohmann::ordered_json;

  /// What the value must not satisfy: a `not`, or the choices of a `oneOf` but the chosen one.
  struct Rivals {
    const Json *schemas;
    const Json *chosen = nullptr;
    const char *keyword() const { return chosen ? "oneOf" : "not"; }
    auto operator<=>(const Rivals &) const = default;
  };
  struct Items {
    std::span<const Json> prefix;
    const Json *rest = nullptr;
  };
  struct Members {
    std::map<std::string_view, const Json *> named;
    std::vector<std::pair<const Regex *, const Json *>> patterned;
    const Json *rest = nullptr;
  };

  /// With "number" it has "integer".
  Names types;
  /// From `const` and `enum`. The other keywords may rule some out.
  std::optional<Schemas> values;
  std::vector<Rivals> rivals;

  Language text;
  std::vector<const Pattern *> formats;
  NumberRange numbers;

  std::vector<Items> items;
  uint32_t leastItems = 0;
  uint32_t mostItems = unbounded;

  std::vector<Members> members;
  /// Those declared, in order, and then those that are only required.
  std::vector<std::string_view> names;
  Names required;
  Schemas schemasOfNames;
  /// Whether members that no name or pattern declares are meant, not merely tolerated.
  bool isOpen = false;
  uint32_t leastMembers = 0;
  uint32_t mostMembers = unbounded;

  Schemas schemasOfItem(size_t index) const;
};

class SchemaReader {
public:
  using Json = nlohmann::ordered_json;
  using Shapes = std::vector<const Shape *>;

  /// The work is spent from the grammar's limit. `unenforced` gains the keywords that shapes omit.
  SchemaReader(Grammar &grammar, const Json &root, Keywords &unenforced);
  ~SchemaReader();

  /// A value satisfies the schemas if it has one of the shapes. These last as long as the reader,
  /// and the same schemas give the same shape by whatever `$ref` they are reached.
  Result<Shapes> shapesOf(const Schemas &schemas);
  Result<Schemas> schemasOfMember(const Shape &shape, std::string_view name);
  /// True, with `keyword` noted as unenforced, if that cannot be told.
  Result<bool> contains(const Language &language, std::string_view text, const char *keyword);

  Grammar &grammar;
  Keywords &unenforced;
  StringRules strings;

private:
  /// The schemas whose own keywords make a shape, and its rivals.
  using Draft = std::pair<Schemas, std::vector<Shape::Rivals>>;

  Status narrow(std::vector<Draft> &drafts, const Json &schema, size_t depth);
  Status narrowByChoices(std::vector<Draft> &drafts, const Json &schema, const char *keyword,
                         size_t depth);
  Result<std::vector<Draft>> copyOf(const std::vector<Draft> &drafts);
  Result<Shape> shapeOf(const Draft &draft);
  Result<const Pattern *> patternOf(std::string_view text);
  Status readString(Shape &shape, const Json &schema);
  Status readNumber(Shape &shape, const Json &schema);
  Status readArray(Shape &shape, const Json &schema);
  Status readObject(Shape &shape, const Json &schema);

  const Json &root;
  References references;
  std::map<std::string_view, std::optional<Pattern>> patterns;
  /// For a schema with a `discriminator`, one that requires it.
  std::map<const Json *, std::unique_ptr<Json>> discriminators;
  std::map<Draft, Shape> shapes;
  std::map<Schemas, Shapes> alternatives;
};

/// As `type` names it; "integer" for a whole number.
std::string_view typeOfValue(const nlohmann::ordered_json &value);

} // namespace ingot::grammar
