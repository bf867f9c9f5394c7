// Turns a set of texts into a rule for the inside of a string.
#pragma once

#include "runtime/grammar/Automaton.h"

#include <map>

namespace ingot::grammar {

/// Remembers what it has built. A result is empty if the language needs too large an automaton.
class StringRules {
public:
  /// With `isRaw` the rules are for raw text, and otherwise for the inside of a JSON string.
  explicit StringRules(Grammar &grammar, bool isRaw = false) : grammar(grammar), isRaw(isRaw) {}

  /// The rule must be entered by `call`. It is the dead end if the automaton shows that the
  /// language has no text.
  Result<std::optional<State>> ruleOf(const Language &language);
  Result<std::optional<bool>> contains(const Language &language, std::string_view text);

private:
  Result<const std::optional<Automaton> *> automatonFor(const Language &language);
  State addCharacter(const CharacterSet &set);
  State addRegex(const Regex &regex, State next);
  State addAutomaton(const Automaton &automaton, uint32_t mostCharacters);

  Grammar &grammar;
  bool isRaw;
  std::map<CharacterSet, State> characters;
  std::map<Language, std::optional<Automaton>> automata;
  std::map<Language, State> rules;
};

} // namespace ingot::grammar
