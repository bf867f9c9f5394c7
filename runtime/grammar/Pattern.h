// Reads a JSON Schema's regular expression, or the one that stands for a format.
#pragma once

#include "runtime/grammar/JsonText.h"

#include <optional>

namespace ingot::grammar {

/// Matched against a whole text.
struct Regex {
  enum class Kind : uint8_t { Characters, Sequence, Choice, TextStart, TextEnd };
  Kind kind = Kind::Sequence;
  /// In order, and apart.
  CharacterSet characters = {};
  std::vector<Regex> parts = {};
  /// How often it is repeated.
  uint32_t least = 1;
  uint32_t most = 1;
};

/// A text must match all of the first list and none of the second. Only lookahead makes more than
/// one.
struct Pattern {
  std::vector<Regex> matched;
  std::vector<Regex> unmatched;
};

/// The syntax is ECMAScript's. As in JSON Schema, any text may surround a match that is not
/// anchored. Nothing for other syntax, for back references, properties and word boundaries, and for
/// lookaround other than lookahead from the start. Fails past a limit.
Result<std::optional<Pattern>> readPattern(std::string_view text);

/// `name` is a value of the `format` keyword, such as `date-time`. Null if it is not known. The
/// pattern admits the usual spellings of the format, and nothing outside it.
const Pattern *patternOfFormat(std::string_view name);

} // namespace ingot::grammar
