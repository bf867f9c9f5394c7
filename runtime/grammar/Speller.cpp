// How the parts of a value are spelled, in JSON or in a model's notation for arguments.
#include "runtime/grammar/Speller.h"

#include <nlohmann/json.hpp>

namespace ingot::grammar {

Speller Speller::inner() const {
  return {grammar, notation, space, framesMembers() ? Level::Framed : Level::Other};
}

State Speller::open(std::string_view bracket, State next) const {
  return framesMembers() ? next : grammar.text(bracket, grammar.call(space, next));
}

State Speller::close(std::string_view bracket, State next) const {
  return framesMembers() ? next : grammar.call(space, grammar.text(bracket, next));
}

State Speller::comma(State next) const { return open(",", next); }

State Speller::string(State inside, State next) const {
  std::string_view quote = hasRawStrings() ? notation.quote : "\"";
  return grammar.text(quote, grammar.call(inside, grammar.text(quote, next)));
}

State Speller::value(const nlohmann::ordered_json &value, State next) const {
  if (value.is_string() && hasRawStrings())
    return string(grammar.text(value.get_ref<const std::string &>(), ruleEnd), next);
  if (!value.is_structured()) {
    State json = grammar.text(value.dump(), next);
    if (!hasRawStrings() || value.is_number())
      return json;
    // The templates of these notations print some words as Python does.
    std::string_view word = value.is_null() ? "None" : value == true ? "True" : "False";
    return grammar.either(json, grammar.text(word, next));
  }
  next = close(value.is_array() ? "]" : "}", next);
  for (auto item = value.end(); item != value.begin() && !grammar.isTooLarge();) {
    --item;
    next = value.is_array() ? inner().value(*item, next)
                            : grammar.call(member(item.key(), inner().value(*item, ruleEnd)), next);
    if (item != value.begin())
      next = comma(next);
  }
  return open(value.is_array() ? "[" : "{", next);
}

State Speller::beforeKey(State next) const {
  return framesMembers() ? grammar.call(notation.beforeKey, next) : next;
}

State Speller::afterKey(State value) const {
  if (framesMembers())
    return grammar.call(notation.afterKey, grammar.call(value, notation.afterValue));
  return open(":", value);
}

State Speller::member(std::string_view name, State value) const {
  bool mayBeBare = !name.empty() && name.find_first_of(":,{}\"'<\t\r\n") == name.npos &&
                   !name.starts_with(' ') && !name.ends_with(' ');
  if (framesMembers() || (mayBeBare && !notation.quote.empty()))
    return beforeKey(grammar.text(name, afterKey(value)));
  return inner().value(name, afterKey(value));
}

State Speller::memberOfAnyName(State key, State value) const {
  if (patternOfKeys())
    return beforeKey(grammar.call(key, afterKey(value)));
  return inner().string(key, afterKey(value));
}

const Pattern *Speller::patternOfKeys() const {
  // None of these characters needs an escape, or could be taken for the key's end.
  static const Pattern bare =
      **readPattern(R"(^[^\x00-\x20:,{}"'<>\\]+(?: [^\x00-\x20:,{}"'<>\\]+)*$)");
  return framesMembers() || !notation.quote.empty() ? &bare : nullptr;
}

} // namespace ingot::grammar
