// Turns a set of texts into a rule for the inside of a string.
#include "runtime/grammar/StringRules.h"

#include "text/Utf8.h"

#include <algorithm>

namespace ingot::grammar {
namespace {

/// Of the texts that an expression matches.
struct Lengths {
  uint64_t least;
  uint64_t most;
};

/// Nothing if it has an anchor inside, which only an automaton can follow.
std::optional<Lengths> lengthsOf(const Regex &regex) {
  if (regex.kind == Regex::Kind::TextStart || regex.kind == Regex::Kind::TextEnd)
    return std::nullopt;
  bool isChoice = regex.kind == Regex::Kind::Choice;
  uint64_t own = regex.kind == Regex::Kind::Characters ? 1 : 0;
  Lengths once{isChoice ? unbounded : own, own};
  for (const Regex &part : regex.parts) {
    std::optional<Lengths> inner = lengthsOf(part);
    if (!inner)
      return std::nullopt;
    once = isChoice ? Lengths{std::min(once.least, inner->least), std::max(once.most, inner->most)}
                    : Lengths{once.least + inner->least, once.most + inner->most};
  }
  auto capped = [](uint64_t length) { return std::min<uint64_t>(length, unbounded); };
  return Lengths{capped(capped(once.least) * regex.least), capped(capped(once.most) * regex.most)};
}

/// Whether one expression says all, so that its counts need not be spelled out in an automaton.
bool isOneRegex(const Language &language) {
  if (language.matched.size() != 1 || !language.unmatched.empty() || !language.excluded.empty())
    return false;
  std::optional<Lengths> lengths = lengthsOf(*language.matched[0]);
  return lengths && lengths->least >= language.least && lengths->most <= language.most;
}

} // namespace

State StringRules::addCharacter(const CharacterSet &set) {
  if (auto known = characters.find(set); known != characters.end())
    return known->second;
  if (!isRaw && set == CharacterSet{{0, lastCharacter}})
    return characters[set] = anyStringCharacter(grammar);
  // Control characters and those past ASCII take most of the states, and most sets agree on them.
  State ways = deadEnd;
  for (CharacterRange zone : CharacterSet{{0, 0x1F}, {0x20, 0x7F}, {0x80, lastCharacter}}) {
    CharacterSet part;
    for (CharacterRange range : set)
      if (range.first <= zone.last && range.last >= zone.first)
        part.push_back({std::max(range.first, zone.first), std::min(range.last, zone.last)});
    auto [entry, isNew] = characters.try_emplace(part);
    if (isNew)
      entry->second = (isRaw ? rawCharacter : stringCharacter)(grammar, part);
    ways = grammar.either(ways, entry->second);
  }
  return characters[set] = ways;
}

State StringRules::addRegex(const Regex &regex, State next) {
  State once = regex.kind == Regex::Kind::Sequence ? ruleEnd : deadEnd;
  if (regex.kind == Regex::Kind::Characters)
    once = addCharacter(regex.characters);
  for (auto part = regex.parts.rbegin(); part != regex.parts.rend(); ++part)
    once = regex.kind == Regex::Kind::Sequence ? addRegex(*part, once)
                                               : grammar.either(addRegex(*part, ruleEnd), once);
  return grammar.repeat(once, regex.least, regex.most, next);
}

State StringRules::addAutomaton(const Automaton &automaton, uint32_t mostCharacters) {
  const std::vector<Automaton::Place> &places = automaton.places;
  if (places.front().distance == unbounded || places.front().distance > mostCharacters)
    return deadEnd;
  std::vector<State> states(places.size());
  for (State &state : states)
    state = grammar.declare();
  for (size_t index = 0; index < places.size(); ++index) {
    State ways = places[index].distance == 0 ? ruleEnd : deadEnd;
    for (const Automaton::Step &step : places[index].steps) {
      uint32_t distance = places[step.target].distance;
      if (distance >= mostCharacters)
        continue;
      State way = grammar.call(addCharacter(step.characters), states[step.target]);
      // A step is taken only while there is room for the shortest end after it.
      if (mostCharacters != unbounded)
        way = grammar.tally(mostCharacters - distance, way);
      ways = grammar.either(ways, way);
    }
    grammar.define(states[index], ways);
  }
  return states.front();
}

Result<const std::optional<Automaton> *> StringRules::automatonFor(const Language &language) {
  auto known = automata.find(language);
  if (known == automata.end()) {
    INGOT_ASSIGN(std::optional<Automaton> automaton, automatonOf(language, grammar));
    known = automata.emplace(language, std::move(automaton)).first;
  }
  return &known->second;
}

Result<std::optional<State>> StringRules::ruleOf(const Language &language) {
  INGOT_TRY(grammar.spend(language.matched.size() + language.excluded.size()));
  if (auto known = rules.find(language); known != rules.end())
    return std::optional(known->second);
  State rule = deadEnd;
  if (language.matched.empty() && language.unmatched.empty() && language.excluded.empty()) {
    State character = addCharacter({{0, lastCharacter}});
    rule = grammar.repeat(character, language.least, language.most, ruleEnd);
  } else if (isOneRegex(language)) {
    rule = addRegex(*language.matched[0], ruleEnd);
  } else {
    INGOT_ASSIGN(const std::optional<Automaton> *automaton, automatonFor(language));
    if (!*automaton)
      return std::optional<State>();
    rule = addAutomaton(**automaton, language.most);
  }
  return std::optional(rules[language] = rule);
}

Result<std::optional<bool>> StringRules::contains(const Language &language, std::string_view text) {
  constexpr size_t bytesPerValue = 16;
  INGOT_TRY(grammar.spend(1 + text.size() / bytesPerValue));
  size_t length = utf8::countCharacters(text);
  if (length < language.least || length > language.most || language.excluded.contains(text))
    return std::optional(false);
  if (language.matched.empty() && language.unmatched.empty())
    return std::optional(true);
  INGOT_TRY(grammar.spend(language.matched.size() + language.unmatched.size()));
  INGOT_ASSIGN(const std::optional<Automaton> *automaton,
               automatonFor({language.matched, language.unmatched, {}}));
  return *automaton ? std::optional((*automaton)->accepts(text)) : std::nullopt;
}

} // namespace ingot::grammar
