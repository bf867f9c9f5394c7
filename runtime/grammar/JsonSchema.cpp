// Turns a JSON Schema into a rule of a grammar.
#include "runtime/grammar/JsonSchema.h"

#include "runtime/grammar/Overlap.h"
#include "runtime/grammar/Speller.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <utility>

namespace ingot::grammar {
namespace {

using Json = nlohmann::ordered_json;

/// Each subset of them takes some states.
constexpr size_t maxArgumentsInAnyOrder = 6;

class SchemaCompiler {
public:
  SchemaCompiler(Grammar &grammar, const Json &root, const Notation &notation, Keywords &unenforced)
      : grammar(grammar), notation(notation), reader(grammar, root, unenforced),
        rawStrings(grammar, /*isRaw=*/true), space(whiteSpace(grammar)) {}

  Result<State> compile(const Schemas &schemas, Level at) {
    if (depth == maxSchemaDepth)
      return fail("schemas and '$ref's are nested more than {} deep", maxSchemaDepth);
    if (grammar.isTooLarge())
      return deadEnd;
    INGOT_ASSIGN(SchemaReader::Shapes shapes, reader.shapesOf(schemas));
    ++depth;
    Level outer = std::exchange(level, at);
    State ways = deadEnd;
    for (const Shape *shape : shapes) {
      auto [entry, isNew] = rules.try_emplace({shape, level});
      if (isNew) {
        entry->second = grammar.declare();
        INGOT_ASSIGN(State definition,
                     shape->values ? compileValues(*shape) : compileTypes(*shape));
        grammar.define(entry->second, definition);
      }
      ways = grammar.either(ways, entry->second);
    }
    level = outer;
    --depth;
    return ways;
  }

private:
  /// A rule for a name with its value.
  struct Member {
    State rule;
    bool isRequired;
    std::string_view name;
  };

  Speller spell() const { return {grammar, notation, space, level}; }
  Result<State> compileInner(const Schemas &schemas) {
    return compile(schemas, spell().inner().level);
  }

  Result<State> compileValues(const Shape &shape) {
    INGOT_ASSIGN(Schemas values, valuesLeft(reader, shape));
    State ways = deadEnd;
    for (const Json *value : values)
      ways = grammar.either(ways, spell().value(*value, ruleEnd));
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
      return spell().value(nullptr, ruleEnd);
    if (type == "boolean")
      return grammar.either(spell().value(true, ruleEnd), spell().value(false, ruleEnd));
    if (type == "array")
      return compileArray(shape);
    if (type == "object")
      return compileObject(shape);
    if (type != "string")
      return numberWithin(grammar, type == "integer", shape.numbers);
    StringRules &strings = spell().hasRawStrings() ? rawStrings : reader.strings;
    INGOT_ASSIGN(State inside, compileText(strings, shape.text, shape.formats));
    return spell().string(inside, ruleEnd);
  }

  /// The inside of a string. What cannot be had together is given up, the formats first.
  Result<State> compileText(StringRules &strings, Language language,
                            std::span<const Pattern *const> formats) {
    if (!formats.empty()) {
      Language formatted = language;
      for (const Pattern *format : formats)
        formatted.require(*format);
      // If none of a format's usual spellings fits, a rarer one may.
      INGOT_ASSIGN(std::optional<State> rule, strings.ruleOf(formatted));
      if (rule && *rule != deadEnd)
        return *rule;
      reader.unenforced.insert("format");
    }
    for (;;) {
      INGOT_ASSIGN(std::optional<State> rule, strings.ruleOf(language));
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
      INGOT_ASSIGN(item, compileInner(shape.schemasOfItem(spelled)));
    }
    State close = spell().close("]", ruleEnd);
    State rest = grammar.repeat(spell().comma(item), least - std::min(least, spelled),
                                most == unbounded ? most : most - spelled, close);
    for (uint32_t index = spelled; index-- > 0;) {
      INGOT_ASSIGN(State rule, compileInner(shape.schemasOfItem(index)));
      rest = grammar.call(rule, rest);
      if (index > 0)
        rest = spell().comma(rest);
      if (index >= least)
        rest = grammar.either(rest, close);
    }
    return spell().open("[", rest);
  }

  Result<State> compileObject(const Shape &shape) {
    INGOT_ASSIGN(State other, compileOtherMember(shape));
    std::vector<Member> members;
    for (std::string_view name : shape.names) {
      INGOT_ASSIGN(State rule, compileMember(shape, name));
      members.push_back({rule, shape.required.contains(name), name});
    }
    // Nothing keeps a name from being written twice, and then it counts once.
    if (other != deadEnd && shape.leastMembers > shape.required.size() + 1)
      reader.unenforced.insert("minProperties");
    bool isCounted = shape.leastMembers > 0 || shape.mostMembers != unbounded;
    if (level == Level::Arguments && !isCounted && members.size() <= maxArgumentsInAnyOrder)
      return objectInAnyOrder(members, other);
    INGOT_ASSIGN(State declared, objectOf(members, other, shape.leastMembers, shape.mostMembers));
    // The templates with bare keys sort them, as Jinja's `dictsort` does.
    auto precedes = [](const Member &first, const Member &second) {
      auto lower = [](uint8_t byte) { return std::tolower(byte); };
      return std::ranges::lexicographical_compare(first.name, second.name, {}, lower, lower);
    };
    if (notation.quote.empty() || std::ranges::is_sorted(members, precedes))
      return declared;
    std::ranges::sort(members, precedes);
    INGOT_ASSIGN(State sorted, objectOf(members, other, shape.leastMembers, shape.mostMembers));
    return grammar.either(declared, sorted);
  }

  /// Each of the members at most once, then any number of `other`.
  State objectInAnyOrder(std::span<const Member> members, State other) {
    State close = spell().close("}", ruleEnd);
    State others = deadEnd;
    if (other != deadEnd)
      others = grammar.call(other, grammar.repeat(spell().comma(other), 0, unbounded, close));
    // What may follow each set of members.
    std::vector<State> rests(size_t{1} << members.size());
    for (size_t written = rests.size(); written-- > 0;) {
      State more = deadEnd;
      bool mayEnd = true;
      for (size_t index = 0; index < members.size(); ++index) {
        if (size_t with = written | size_t{1} << index; with != written) {
          more = grammar.either(more, grammar.call(members[index].rule, rests[with]));
          mayEnd &= !members[index].isRequired;
        }
      }
      more = grammar.either(more, mayEnd ? others : deadEnd);
      rests[written] =
          grammar.either(written == 0 ? more : spell().comma(more), mayEnd ? close : deadEnd);
    }
    return spell().open("{", rests[0]);
  }

  Result<State> compileMember(const Shape &shape, std::string_view name) {
    INGOT_ASSIGN(bool isAllowed, admitsAny(reader, shape.schemasOfNames, name));
    if (!isAllowed)
      return deadEnd;
    INGOT_ASSIGN(Schemas schemas, reader.schemasOfMember(shape, name));
    INGOT_ASSIGN(State value, compileInner(schemas));
    return spell().member(name, value);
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
      INGOT_ASSIGN(State value, compileInner(schemas));
      if (value == deadEnd)
        continue;
      Language names;
      names.excluded.insert(shape.names.begin(), shape.names.end());
      for (const Regex *regex : patterns)
        (regex == kind ? names.matched : names.unmatched).push_back(regex);
      INGOT_ASSIGN(State member, compileNames(shape.schemasOfNames, names, value));
      ways = grammar.either(ways, member);
    }
    return ways;
  }

  /// Members with the names of the language that the schemas of `propertyNames` allow.
  Result<State> compileNames(const Schemas &schemas, const Language &language, State value) {
    INGOT_ASSIGN(SchemaReader::Shapes shapes, reader.shapesOf(schemas));
    State ways = deadEnd;
    for (const Shape *shape : shapes) {
      if (!shape->types.contains("string"))
        continue;
      INGOT_ASSIGN(State names, shape->values ? compileListedNames(*shape, language, value)
                                              : compileFreeNames(*shape, language, value));
      ways = grammar.either(ways, names);
    }
    return ways;
  }

  Result<State> compileListedNames(const Shape &shape, const Language &language, State value) {
    INGOT_ASSIGN(Schemas values, valuesLeft(reader, shape));
    State ways = deadEnd;
    for (const Json *name : values) {
      if (!name->is_string())
        continue;
      INGOT_ASSIGN(bool isInside, reader.contains(language, name->get_ref<const std::string &>(),
                                                  "patternProperties"));
      if (isInside)
        ways = grammar.either(ways, spell().member(name->get_ref<const std::string &>(), value));
    }
    return ways;
  }

  Result<State> compileFreeNames(const Shape &shape, const Language &language, State value) {
    Shape text;
    text.types = {"string"};
    text.text = shape.text;
    text.rivals = shape.rivals;
    INGOT_TRY(checkRivals(reader, text));
    Language &both = text.text;
    both.matched.insert(both.matched.end(), language.matched.begin(), language.matched.end());
    both.unmatched.insert(both.unmatched.end(), language.unmatched.begin(),
                          language.unmatched.end());
    if (const Pattern *keys = spell().patternOfKeys())
      both.require(*keys);
    if (language.excluded.empty()) {
      INGOT_ASSIGN(State inside, compileText(reader.strings, both, shape.formats));
      return spell().memberOfAnyName(inside, value);
    }
    // With too many declared names to tell others from, those must do.
    both.excluded.insert(language.excluded.begin(), language.excluded.end());
    for (const Pattern *format : shape.formats)
      both.require(*format);
    INGOT_ASSIGN(std::optional<State> inside, reader.strings.ruleOf(both));
    return inside ? spell().memberOfAnyName(*inside, value) : deadEnd;
  }

  /// The members in their order, then any number of `other`: from `least` to `most` in all.
  Result<State> objectOf(std::span<const Member> members, State other, uint32_t least,
                         uint32_t most) {
    if (other == deadEnd && most >= members.size() && least <= most)
      most = unbounded;
    // What may follow each number of members so far. The numbers from `top` on are alike.
    uint32_t top = std::min<size_t>(members.size(), most == unbounded ? std::max(least, 1U) : most);
    INGOT_TRY(grammar.spend(members.size() * top));
    State close = spell().close("}", ruleEnd);
    auto written = [&](uint32_t count, State member, State next) {
      State rest = grammar.call(member, next);
      return count == 0 ? rest : spell().comma(rest);
    };
    std::vector<State> rests;
    for (uint32_t count = 0; count <= top; ++count) {
      State rest = count >= least ? close : deadEnd;
      if (other != deadEnd && count < most) {
        State more = grammar.repeat(spell().comma(other), least - std::min(least, count + 1),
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
    return spell().open("{", rests[0]);
  }

  Grammar &grammar;
  const Notation &notation;
  SchemaReader reader;
  StringRules rawStrings;
  State space;
  std::map<std::pair<const Shape *, Level>, State> rules;
  /// Of the value that is being compiled.
  Level level = Level::Other;
  size_t depth = 0;
};

} // namespace

Result<State> addJsonSchema(Grammar &grammar, const Json &schema, Keywords &unenforced) {
  return SchemaCompiler(grammar, schema, {}, unenforced).compile({&schema}, Level::Other);
}

Result<State> addArguments(Grammar &grammar, const Json &schema, const Notation &notation,
                           Keywords &unenforced) {
  static const Json object = {{"type", "object"}};
  return SchemaCompiler(grammar, schema, notation, unenforced)
      .compile({&schema, &object}, Level::Arguments);
}

} // namespace ingot::grammar
