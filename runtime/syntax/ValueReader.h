// Turns a value, as a model writes it, into JSON while it is being written.
#pragma once

#include "runtime/syntax/Input.h"
#include "runtime/syntax/ParameterTypes.h"

#include <functional>
#include <optional>

namespace ingot::syntax {

using Sink = std::function<void(std::string_view)>;
inline const Sink discard = [](std::string_view) {};

/// Writes a part of a string as JSON spells it.
void writeEscaped(std::string_view text, const Sink &out);
void writeQuoted(std::string_view text, const Sink &out);

/// JSON's spelling of a word that Python spells differently. Any other word stays.
std::string_view jsonWord(std::string_view word);
/// Where the number, or the word such as `true`, that may start at `place` ends.
Task<size_t> endOfWord(Input &input, size_t place);

/// Reads JSON, with the slips whose meaning is plain: line ends and unknown escapes in strings,
/// single quotes, bare keys, Python's words and a comma before a closing bracket. What it has
/// written is always the start of valid JSON, and all of it if the read succeeds.
struct ValueReader {
  Input &input;
  /// If given, a string may also stand between two of these, with no escapes.
  std::string_view quote;
  /// If given, this marker closes the brackets that are still open before it.
  std::string_view endMarker;

  Task<bool> readValue(const Sink &out, size_t depth = 0);
  /// An object. A string in place of a parameter that takes none is read as the JSON in it.
  Task<bool> readArguments(const ParameterTypes &types, const Sink &out);
  /// Writes the string's own text. Fails past `mostBytes`.
  Task<bool> readString(const Sink &out, size_t mostBytes = SIZE_MAX);
  /// With its colon.
  Task<std::optional<std::string>> readKey();
  /// Moves past white space.
  Task<bool> startsString();

private:
  Task<bool> readItems(bool isObject, const ParameterTypes *types, const Sink &out, size_t depth);
  Task<bool> startsArgument(const ParameterTypes &types);
  Task<bool> readQuotedValue(Types types, const Sink &out);
  Task<std::string> readEscape();
  Task<std::optional<char32_t>> codeUnitAt(size_t place);
};

/// No name, and no word, is followed beyond this.
inline constexpr size_t maxNameBytes = 1024;

} // namespace ingot::syntax
