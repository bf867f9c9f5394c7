// Turns arguments that are written one by one, between markers, into a JSON object.
#pragma once

#include "runtime/syntax/Syntax.h"
#include "runtime/syntax/ValueReader.h"

#include <set>
#include <span>

namespace ingot::syntax {

/// Nothing escapes a marker inside a value, so a value ends only at a marker that is followed by
/// what may follow a value.
class ElementReader {
public:
  /// With `isExact`, a value ends at its first closing marker with padding, as in the grammar.
  ElementReader(Input &input, const CallSyntax &syntax, const ParameterTypes &types, bool isExact,
                const Sink &out)
      : input(input), syntax(syntax), types(types), isExact(isExact), out(out) {}

  /// Whether an argument, or the end of the arguments, comes at `place`, or may have been about to.
  static Task<Input::Match> continuesAt(Input &input, const CallSyntax &syntax, size_t place);

  /// Stops before the marker that ends the arguments.
  Task<bool> read();

private:
  struct Key {
    std::string name;
    size_t after = 0;
  };
  using Place = std::optional<size_t>;

  Task<std::optional<Key>> nameAt(Markers markers, size_t place);
  Task<std::optional<Key>> keyAt(size_t place) { return nameAt(syntax.key, place); }
  Task<bool> readValue(Types allowed);
  /// Writes the value's own text.
  Task<bool> readText(const Sink &sink);
  /// Where to go on, if the value ends at `place`.
  Task<Place> valueEndAt(size_t place);
  Task<bool> lacksClosingAt(size_t place);
  Task<bool> endsCallsAt(size_t place);
  Task<size_t> afterClosings(size_t place);
  Task<Place> nextClosing(size_t place, std::span<const std::string_view> stops);
  Task<bool> goesOnAfterClosing(size_t place);
  Task<Place> endOfArguments(size_t place);
  Task<size_t> endOfQuotation(size_t start);

  Input &input;
  const CallSyntax &syntax;
  const ParameterTypes &types;
  bool isExact;
  const Sink &out;

  std::set<std::string> written;
  /// How far quoted calls have been looked for, and the closing marker that was found after them.
  size_t searchedEnd = 0;
  size_t knownClosing = 0;
  /// Of the value that is being read.
  size_t valueStart = 0;
  bool isPadded = false;
};

} // namespace ingot::syntax
