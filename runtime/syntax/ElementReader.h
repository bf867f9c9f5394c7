// Turns arguments that are written one by one, between markers, into a JSON object.
#pragma once

#include "runtime/syntax/Syntax.h"
#include "runtime/syntax/ValueReader.h"

#include <set>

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

  Task<std::optional<Key>> keyAt(size_t place);
  Task<bool> readValue(Types allowed);
  /// Writes the value's own text.
  Task<bool> readText(const Sink &sink);
  /// Where to go on, if the value ends at `place`.
  Task<Place> valueEndAt(size_t place);
  Task<bool> lacksClosingAt(size_t place);
  Task<bool> endsCallsAt(size_t place);

  Input &input;
  const CallSyntax &syntax;
  const ParameterTypes &types;
  bool isExact;
  const Sink &out;

  std::set<std::string> written;
  /// Of the value that is being read.
  size_t valueStart = 0;
  bool isPadded = false;
};

} // namespace ingot::syntax
