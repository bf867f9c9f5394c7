// The texts that meet several regular expressions at once, as a deterministic automaton.
#pragma once

#include "runtime/grammar/Pattern.h"

#include <set>

namespace ingot::grammar {

/// A set of texts. It refers to its expressions and literals.
struct Language {
  std::vector<const Regex *> matched;
  std::vector<const Regex *> unmatched;
  std::set<std::string_view> excluded;
  /// In characters.
  uint32_t least = 0;
  uint32_t most = unbounded;

  void require(const Pattern &pattern);
  bool operator<(const Language &other) const;
};

/// Knows all of a language but its greatest length, which would multiply the places.
struct Automaton {
  struct Step {
    CharacterSet characters;
    uint32_t target;
  };
  struct Place {
    std::vector<Step> steps;
    /// The fewest characters to the end of a text; `unbounded` if there is none.
    uint32_t distance = unbounded;
  };
  /// A text starts at the first.
  std::vector<Place> places;

  bool accepts(std::string_view text) const;
};

/// Nothing if it would be too large. The work is spent from the grammar's limit.
Result<std::optional<Automaton>> automatonOf(const Language &language, Grammar &grammar);

} // namespace ingot::grammar
