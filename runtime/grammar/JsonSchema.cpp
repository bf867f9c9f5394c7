// Turns a JSON Schema into a rule of a grammar.
#include "runtime/grammar/JsonSchema.h"

#include "runtime/grammar/Overlap.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

namespace ingot::grammar {
namespace {

using Json = nlohmann::ordered_json;

class SchemaCompiler {
public:
  SchemaCompiler(Grammar &grammar, const Json &root, Keywords &unenforced)
      : grammar(grammar), reader(grammar, root, unenforced), space(whiteSpace(grammar)) {}

  Result<State> compile(const Schemas &schemas) {
    if (depth == maxSchemaDepth)
      return fail("schemas and '$ref's are nested more than {} deep", maxSchemaDepth);
    if (grammar.isTooLarge())
      return deadEnd;
    INGOT_ASSIGN(SchemaReader::Shapes shapes, reader.shapesOf(schemas));
    ++depth;
    State ways = deadEnd;
    for (const Shape *shape : shapes) {
      auto [entry, isNew] = rules.try_emplace(shape);
      if (isNew) {
        entry->second = grammar.declare();
        INGOT_ASSIGN(State definition,
                     shape->values ? compileValues(*shape) : compileTypes(*shape));
        grammar.define(entry->second, definition);
      }
      ways = grammar.either(ways, entry->second);
    }
    --depth;
    return ways;
  }

private:
  /// A rule for a name with its value.
  struct Member {
    State rule;
    bool isRequired;
  };

  State spaced(std::string_view mark, State next) {
    return grammar.text(mark, grammar.call(space, next));
  }
  State closing(std::string_view mark) { return grammar.call(space, grammar.text(mark, ruleEnd)); }
  State quoted(State inside, State next) {
    return grammar.text("\"", grammar.call(inside, grammar.text("\"", next)));
  }
  State literal(const Json &value, State next) { return grammar.text(value.dump(), next); }
  /// What follows a member's name.
  State afterName(State value) { return spaced(":", value); }

  /// As JSON writers space it, or not at all.
  State listedValue(const Json &value, State next) {
    if (!value.is_structured())
      return literal(value, next);
    next = grammar.call(space, grammar.text(value.is_array() ? "]" : "}", next));
    for (auto item = value.end(); item != value.begin() && !grammar.isTooLarge();) {
      --item;
      next = listedValue(*item, next);
      if (value.is_object())
        next = literal(item.key(), afterName(next));
      if (item != value.begin())
        next = spaced(",", next);
    }
    return spaced(value.is_array() ? "[" : "{", next);
  }

  Result<State> compileValues(const Shape &shape) {
    INGOT_ASSIGN(Schemas values, valuesLeft(reader, shape));
    State ways = deadEnd;
    for (const Json *value : values)
      ways = grammar.either(ways, listedValue(*value, ruleEnd));
    return ways;
  }

  Result<State> compileTypes(const Shape &shape) {
    INGOT_TRY(checkRivals(reader, shape));
    State ways = deadEnd;
    for (std::string_view type : shape.types) {
      if (type == "integer" && shape.types.contains("number"))
        continue;
      INGOT_ASSIGN(State rule, compileType(shape, type));
      ways = grammar.either(ways, rule);
    }
    return ways;
  }

  Result<State> compileType(const Shape &shape, std::string_view type) {
    if (type == "null")
      return literal(nullptr, ruleEnd);
    if (type == "boolean")
      return grammar.either(literal(true, ruleEnd), literal(false, ruleEnd));
    if (type == "array")
      return compileArray(shape);
    if (type == "object")
      return compileObject(shape);
    if (type != "string")
      return numberWithin(grammar, type == "integer", shape.numbers);
    INGOT_ASSIGN(State inside, compileText(shape.text, shape.formats));
    return quoted(inside, ruleEnd);
  }

  /// The inside of a string. What cannot be had together is given up, the formats first.
  Result<State> compileText(Language language, std::span<const Pattern *const> formats) {
    if (!formats.empty()) {
      Language formatted = language;
      for (const Pattern *format : formats)
        formatted.require(*format);
      // If none of a format's usual spellings fits, a rarer one may.
      INGOT_ASSIGN(std::optional<State> rule, reader.strings.ruleOf(formatted));
      if (rule && *rule != deadEnd)
        return *rule;
      reader.unenforced.insert("format");
    }
    for (;;) {
      INGOT_ASSIGN(std::optional<State> rule, reader.strings.ruleOf(language));
      if (rule)
        return *rule;
      if (!language.excluded.empty()) {
        reader.unenforced.insert("not");
        language.excluded.clear();
      } else if (language.matched.size() == 1 && language.unmatched.empty() &&
                 (language.least > 0 || language.most != unbounded)) {
        if (std::exchange(language.least, 0) > 0)
          reader.unenforced.insert("minLength");
        if (std::exchange(language.most, unbounded) != unbounded)
          reader.unenforced.insert("maxLength");
      } else {
        reader.unenforced.insert("pattern");
        language.matched.clear();
        language.unmatched.clear();
      }
    }
  }

  Result<State> compileArray(const Shape &shape) {
    uint32_t least = shape.leastItems;
    uint32_t most = shape.mostItems;
    if (least > most)
      return deadEnd;
    // The first item has no comma, so it is spelled out like those of a prefix.
    size_t longestPrefix = 1;
    for (const Shape::Items &part : shape.items)
      longestPrefix = std::max(longestPrefix, part.prefix.size());
    uint32_t spelled = std::min<size_t>(longestPrefix, most);
    INGOT_TRY(grammar.spend(spelled * shape.items.size()));
    State item = deadEnd;
    if (spelled < most) {
      INGOT_ASSIGN(item, compile(shape.schemasOfItem(spelled)));
    }
    State close = closing("]");
    State rest = grammar.repeat(spaced(",", item), least - std::min(least, spelled),
                                most == unbounded ? most : most - spelled, close);
    for (uint32_t index = spelled; index-- > 0;) {
      INGOT_ASSIGN(State rule, compile(shape.schemasOfItem(index)));
      rest = grammar.call(rule, rest);
      if (index > 0)
        rest = spaced(",", rest);
      if (index >= least)
        rest = grammar.either(rest, close);
    }
    return spaced("[", rest);
  }

  Result<State> compileObject(const Shape &shape) {
    INGOT_ASSIGN(State other, compileOtherMember(shape));
    std::vector<Member> members;
    for (std::string_view name : shape.names) {
      INGOT_ASSIGN(State rule, compileMember(shape, name));
      members.push_back({rule, shape.required.contains(name)});
    }
    // Nothing keeps a name from being written twice, and then it counts once.
    if (other != deadEnd && shape.leastMembers > shape.required.size() + 1)
      reader.unenforced.insert("minProperties");
    return objectOf(members, other, shape.leastMembers, shape.mostMembers);
  }

  Result<State> compileMember(const Shape &shape, std::string_view name) {
    INGOT_ASSIGN(bool isAllowed, admitsAny(reader, shape.schemasOfNames, name));
    if (!isAllowed)
      return deadEnd;
    INGOT_ASSIGN(Schemas schemas, reader.schemasOfMember(shape, name));
    INGOT_ASSIGN(State value, compile(schemas));
    return literal(name, afterName(value));
  }

  /// A rule for any one member whose name is not declared. The name matches one of the shape's
  /// patterns, or none.
  Result<State> compileOtherMember(const Shape &shape) {
    std::set<const Regex *> patterns;
    for (const Shape::Members &part : shape.members)
      for (auto [regex, schema] : part.patterned)
        patterns.insert(regex);
    std::vector<const Regex *> kinds(patterns.begin(), patterns.end());
    if (shape.isOpen)
      kinds.push_back(nullptr);
    State ways = deadEnd;
    for (const Regex *kind : kinds) {
      Schemas schemas;
      for (const Shape::Members &part : shape.members) {
        INGOT_TRY(grammar.spend(1 + part.patterned.size()));
        const Json *schema = part.rest;
        for (auto [regex, patterned] : part.patterned)
          schema = regex == kind ? patterned : schema;
        if (schema)
          schemas.push_back(schema);
      }
      INGOT_ASSIGN(State value, compile(schemas));
      if (value == deadEnd)
        continue;
      Language names;
      names.excluded.insert(shape.names.begin(), shape.names.end());
      for (const Regex *regex : patterns)
        (regex == kind ? names.matched : names.unmatched).push_back(regex);
      INGOT_ASSIGN(State member, compileNames(shape.schemasOfNames, names, afterName(value)));
      ways = grammar.either(ways, member);
    }
    return ways;
  }

  /// The names of the language that the schemas of `propertyNames` allow.
  Result<State> compileNames(const Schemas &schemas, const Language &language, State next) {
    INGOT_ASSIGN(SchemaReader::Shapes shapes, reader.shapesOf(schemas));
    State ways = deadEnd;
    for (const Shape *shape : shapes) {
      if (!shape->types.contains("string"))
        continue;
      INGOT_ASSIGN(State names, shape->values ? compileListedNames(*shape, language, next)
                                              : compileFreeNames(*shape, language, next));
      ways = grammar.either(ways, names);
    }
    return ways;
  }

  Result<State> compileListedNames(const Shape &shape, const Language &language, State next) {
    INGOT_ASSIGN(Schemas values, valuesLeft(reader, shape));
    State ways = deadEnd;
    for (const Json *name : values) {
      if (!name->is_string())
        continue;
      INGOT_ASSIGN(bool isInside, reader.contains(language, name->get_ref<const std::string &>(),
                                                  "patternProperties"));
      if (isInside)
        ways = grammar.either(ways, literal(*name, next));
    }
    return ways;
  }

  Result<State> compileFreeNames(const Shape &shape, const Language &language, State next) {
    Shape text;
    text.types = {"string"};
    text.text = shape.text;
    text.rivals = shape.rivals;
    INGOT_TRY(checkRivals(reader, text));
    Language &both = text.text;
    both.matched.insert(both.matched.end(), language.matched.begin(), language.matched.end());
    both.unmatched.insert(both.unmatched.end(), language.unmatched.begin(),
                          language.unmatched.end());
    if (language.excluded.empty()) {
      INGOT_ASSIGN(State inside, compileText(both, shape.formats));
      return quoted(inside, next);
    }
    // With too many declared names to tell others from, those must do.
    both.excluded.insert(language.excluded.begin(), language.excluded.end());
    for (const Pattern *format : shape.formats)
      both.require(*format);
    INGOT_ASSIGN(std::optional<State> inside, reader.strings.ruleOf(both));
    return inside ? quoted(*inside, next) : deadEnd;
  }

  /// The members in their order, then any number of `other`: from `least` to `most` in all.
  Result<State> objectOf(std::span<const Member> members, State other, uint32_t least,
                         uint32_t most) {
    if (other == deadEnd && most >= members.size() && least <= most)
      most = unbounded;
    // What may follow each number of members so far. The numbers from `top` on are alike.
    uint32_t top = std::min<size_t>(members.size(), most == unbounded ? std::max(least, 1U) : most);
    INGOT_TRY(grammar.spend(members.size() * top));
    State close = closing("}");
    auto written = [&](uint32_t count, State member, State next) {
      State rest = grammar.call(member, next);
      return count == 0 ? rest : spaced(",", rest);
    };
    std::vector<State> rests;
    for (uint32_t count = 0; count <= top; ++count) {
      State rest = count >= least ? close : deadEnd;
      if (other != deadEnd && count < most) {
        State more = grammar.repeat(spaced(",", other), least - std::min(least, count + 1),
                                    most == unbounded ? most : most - count - 1, close);
        rest = grammar.either(rest, written(count, other, more));
      }
      rests.push_back(rest);
    }
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      for (uint32_t count = 0; count <= top; ++count) {
        State with =
            count < most ? written(count, member->rule, rests[std::min(count + 1, top)]) : deadEnd;
        rests[count] = grammar.either(with, member->isRequired ? deadEnd : rests[count]);
      }
    }
    return spaced("{", rests[0]);
  }

  Grammar &grammar;
  SchemaReader reader;
  State space;
  std::map<const Shape *, State> rules;
  size_t depth = 0;
};

} // namespace

Result<State> addJsonSchema(Grammar &grammar, const Json &schema, Keywords &unenforced) {
  return SchemaCompiler(grammar, schema, unenforced).compile({&schema});
}

} // namespace ingot::grammar
