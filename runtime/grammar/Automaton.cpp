// The texts that meet several regular expressions at once, as a deterministic automaton.
#include "runtime/grammar/Automaton.h"

#include "text/Utf8.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace ingot::grammar {
namespace {

bool holdsCharacter(const CharacterSet &set, char32_t character) {
  auto range = std::ranges::lower_bound(set, character, {}, &CharacterRange::last);
  return range != set.end() && range->first <= character;
}

/// Thompson's construction for each expression, then the subset construction for all together.
class AutomatonBuilder {
public:
  explicit AutomatonBuilder(const Language &language) : language(language) {}

  std::optional<Automaton> build() {
    idOf({reachable(addExpressions(), /*isStart=*/true, /*isEnd=*/false), 0});
    Automaton automaton;
    while (automaton.places.size() < subsets.size()) {
      if (isOverBudget() || subsets.size() > maxPlaces)
        return std::nullopt;
      automaton.places.push_back(placeOf(*subsets[automaton.places.size()]));
    }
    if (isOverBudget())
      return std::nullopt;
    measureDistances(automaton);
    return automaton;
  }

  size_t work = 0;

private:
  static constexpr size_t maxPlaces = 4096;
  static constexpr size_t maxWork = 1 << 20;
  static constexpr size_t workOfPoint = 16;

  using Points = std::vector<uint32_t>;
  /// The points that a text has reached, and its length as far as that matters.
  using Subset = std::pair<Points, uint32_t>;

  struct Point {
    enum class Kind : uint8_t { Match, Characters, Fork, TextStart, TextEnd };
    Kind kind = Kind::Match;
    uint32_t next = 0;
    uint32_t other = 0;
    CharacterSet characters = {};
    /// The expressions that must match come first.
    uint32_t expression = 0;
    size_t lastVisit = 0;
  };

  bool isOverBudget() const { return work > maxWork; }

  uint32_t add(Point point) {
    work += workOfPoint + point.characters.size();
    point.expression = expressions;
    points.push_back(std::move(point));
    return points.size() - 1;
  }

  uint32_t fork(uint32_t first, uint32_t second) {
    return add({.kind = Point::Kind::Fork, .next = first, .other = second});
  }

  Points addExpressions() {
    Points starts;
    for (const auto *list : {&language.matched, &language.unmatched}) {
      for (const Regex *regex : *list) {
        starts.push_back(addRepeated(*regex, add({})));
        ++expressions;
      }
    }
    for (std::string_view literal : language.excluded) {
      uint32_t next = add({});
      while (!literal.empty() && !isOverBudget()) {
        utf8::Character last = utf8::last(literal);
        literal.remove_suffix(last.length);
        next = add({.kind = Point::Kind::Characters,
                    .next = next,
                    .characters = {{last.codePoint, last.codePoint}}});
      }
      starts.push_back(next);
    }
    return starts;
  }

  uint32_t addRepeated(const Regex &regex, uint32_t next) {
    uint32_t rest = next;
    if (regex.most == unbounded) {
      rest = fork(next, next);
      uint32_t round = addOnce(regex, rest);
      points[rest].next = round;
    } else {
      for (uint32_t count = regex.least; count < regex.most && !isOverBudget(); ++count)
        rest = fork(addOnce(regex, rest), next);
    }
    for (uint32_t count = 0; count < regex.least && !isOverBudget(); ++count)
      rest = addOnce(regex, rest);
    return rest;
  }

  uint32_t addOnce(const Regex &regex, uint32_t next) {
    work += 1 + regex.parts.size();
    if (regex.kind == Regex::Kind::Characters)
      return add({.kind = Point::Kind::Characters, .next = next, .characters = regex.characters});
    if (regex.kind == Regex::Kind::TextStart)
      return add({.kind = Point::Kind::TextStart, .next = next});
    if (regex.kind == Regex::Kind::TextEnd)
      return add({.kind = Point::Kind::TextEnd, .next = next});
    std::optional<uint32_t> rest;
    for (auto part = regex.parts.rbegin(); part != regex.parts.rend(); ++part) {
      if (regex.kind == Regex::Kind::Sequence || !rest)
        rest = addRepeated(*part, rest.value_or(next));
      else
        rest = fork(addRepeated(*part, next), *rest);
    }
    return rest.value_or(next);
  }

  /// The points that wait for a character or the end, reached from `pending` without reading.
  Points reachable(Points pending, bool isStart, bool isEnd) {
    ++visits;
    Points reached;
    while (!pending.empty()) {
      uint32_t index = pending.back();
      pending.pop_back();
      Point &point = points[index];
      ++work;
      if (std::exchange(point.lastVisit, visits) == visits)
        continue;
      if (point.kind == Point::Kind::Fork)
        pending.insert(pending.end(), {point.next, point.other});
      else if ((point.kind == Point::Kind::TextStart && isStart) ||
               (point.kind == Point::Kind::TextEnd && isEnd))
        pending.push_back(point.next);
      else if (point.kind != Point::Kind::TextStart)
        reached.push_back(index);
    }
    std::ranges::sort(reached);
    return reached;
  }

  /// Whether each expression that must match has one of the points.
  bool hasAllMatched(const Points &sorted) const {
    size_t found = 0;
    for (uint32_t index : sorted)
      found += points[index].expression == found ? 1 : 0;
    return found >= language.matched.size();
  }

  uint32_t idOf(Subset subset) {
    auto [entry, isNew] = ids.try_emplace(std::move(subset), subsets.size());
    if (isNew)
      subsets.push_back(&entry->first);
    return entry->second;
  }

  bool mayEnd(const Subset &subset) {
    Points matches = reachable(subset.first, subset.second == 0, /*isEnd=*/true);
    std::erase_if(matches,
                  [&](uint32_t index) { return points[index].kind != Point::Kind::Match; });
    return subset.second >= language.least && matches.size() == language.matched.size() &&
           hasAllMatched(matches);
  }

  Automaton::Place placeOf(const Subset &subset) {
    // Between two cuts, all characters lead to the same points.
    constexpr char32_t firstSurrogate = 0xD800;
    std::set<char32_t> cuts = {0, firstSurrogate, 0xE000, lastCharacter + 1};
    for (uint32_t index : subset.first) {
      work += points[index].characters.size();
      for (CharacterRange range : points[index].characters)
        cuts.insert({range.first, range.last + 1});
    }
    uint32_t length = std::min(subset.second + 1, std::max(language.least, 1U));
    std::map<uint32_t, CharacterSet> targets;
    for (auto cut = cuts.begin(); *cut <= lastCharacter && !isOverBudget(); ++cut) {
      if (*cut >= firstSurrogate && *cut < 0xE000)
        continue;
      Points moved;
      work += 1 + subset.first.size();
      for (uint32_t index : subset.first)
        if (holdsCharacter(points[index].characters, *cut))
          moved.push_back(points[index].next);
      moved = reachable(std::move(moved), /*isStart=*/false, /*isEnd=*/false);
      if (!hasAllMatched(moved))
        continue;
      CharacterSet &set = targets[idOf({std::move(moved), length})];
      if (set.empty() || set.back().last + 1 != *cut)
        set.push_back({*cut, *cut});
      set.back().last = *std::next(cut) - 1;
    }
    Automaton::Place place{.steps = {}, .distance = mayEnd(subset) ? 0 : unbounded};
    for (auto &[target, characters] : targets)
      place.steps.push_back({std::move(characters), target});
    return place;
  }

  static void measureDistances(Automaton &automaton) {
    std::vector<Automaton::Place> &places = automaton.places;
    std::vector<std::vector<uint32_t>> sources(places.size());
    std::vector<uint32_t> measured;
    for (uint32_t index = 0; index < places.size(); ++index) {
      for (const Automaton::Step &step : places[index].steps)
        sources[step.target].push_back(index);
      if (places[index].distance == 0)
        measured.push_back(index);
    }
    for (size_t done = 0; done < measured.size(); ++done) {
      for (uint32_t source : sources[measured[done]]) {
        if (places[source].distance == unbounded) {
          places[source].distance = places[measured[done]].distance + 1;
          measured.push_back(source);
        }
      }
    }
  }

  const Language &language;
  std::vector<Point> points;
  uint32_t expressions = 0;
  size_t visits = 0;
  std::map<Subset, uint32_t> ids;
  std::vector<const Subset *> subsets;
};

} // namespace

void Language::require(const Pattern &pattern) {
  for (const Regex &regex : pattern.matched)
    matched.push_back(&regex);
  for (const Regex &regex : pattern.unmatched)
    unmatched.push_back(&regex);
}

bool Language::operator<(const Language &other) const {
  return std::tie(least, most, matched, unmatched, excluded) <
         std::tie(other.least, other.most, other.matched, other.unmatched, other.excluded);
}

bool Automaton::accepts(std::string_view text) const {
  const Place *place = &places.front();
  while (!text.empty()) {
    utf8::Character character = utf8::first(text);
    text.remove_prefix(character.length);
    auto step = std::ranges::find_if(place->steps, [&](const Step &candidate) {
      return holdsCharacter(candidate.characters, character.codePoint);
    });
    if (step == place->steps.end())
      return false;
    place = &places[step->target];
  }
  return place->distance == 0;
}

Result<std::optional<Automaton>> automatonOf(const Language &language, Grammar &grammar) {
  constexpr size_t workOfValue = 16;
  AutomatonBuilder builder(language);
  std::optional<Automaton> automaton = builder.build();
  INGOT_TRY(grammar.spend(builder.work / workOfValue));
  return automaton;
}

} // namespace ingot::grammar
