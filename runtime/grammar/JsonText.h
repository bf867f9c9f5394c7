// How JSON spells characters and numbers, as parts of a grammar.
#pragma once

#include "runtime/grammar/Grammar.h"

#include <vector>

namespace ingot::grammar {

struct CharacterRange {
  char32_t first;
  char32_t last;
  auto operator<=>(const CharacterRange &) const = default;
};
using CharacterSet = std::vector<CharacterRange>;
inline constexpr char32_t lastCharacter = 0x10FFFF;

/// A rule for one character of the set inside a JSON string: in UTF-8, or escaped if it must be.
State stringCharacter(Grammar &grammar, const CharacterSet &set);
/// A rule for any one character of a JSON string, in any spelling.
State anyStringCharacter(Grammar &grammar);
/// A rule for one character of the set in raw text, which has no escapes.
State rawCharacter(Grammar &grammar, const CharacterSet &set);

/// A rule for the white space between tokens: none, a space, or a line end and its indentation. A
/// model that may write any amount can do so for ever.
State whiteSpace(Grammar &grammar);

struct Bound {
  /// Holds every 64-bit integer exactly.
  long double value;
  bool isExclusive;
};

struct NumberRange {
  std::vector<Bound> lower;
  std::vector<Bound> upper;
  /// Each number is a multiple of this many billionths, unless it is 0.
  uint64_t step = 0;

  /// Keeps only the multiples. Changes nothing, and returns false, if that needs too many states.
  bool keepMultiplesOf(long double divisor);
  bool contains(long double number) const;
};

/// A rule for the numbers of the range. They have at most 18 digits before the point. With a bound
/// or a step they have no exponent, and at most 9 digits after the point.
State numberWithin(Grammar &grammar, bool isInteger, const NumberRange &range);

} // namespace ingot::grammar
