// Reads the parts of a tool call, in the syntax that it is given.
#pragma once

#include "runtime/syntax/Markup.h"
#include "runtime/syntax/ValueReader.h"

namespace ingot::syntax {

/// As much of a call as shows that it is one.
struct CallHead {
  const CallSyntax *syntax = nullptr;
  std::string_view name;
  const ParameterTypes *types = nullptr;
  /// Empty if it has no arguments.
  std::optional<size_t> argumentsAt;
};

class CallReader {
public:
  using Head = std::optional<CallHead>;

  CallReader(Input &input, const ReplyMarkup &markup) : input(input), markup(markup) {}

  /// Reads the head of a first call, if one starts here, and otherwise does not move. `isAtStart`
  /// says that no text has come before.
  Task<Head> readOpening(bool isAtStart);
  /// The same for a later call of a list.
  Task<Head> readNext(const CallSyntax &syntax);
  Task<bool> readArguments(const CallHead &head, const Sink &out);
  /// Reads what follows the arguments, and returns whether `call.close` was there.
  Task<bool> readClosing(const CallSyntax &syntax);

private:
  Task<Head> readOpeningIn(const CallSyntax &syntax, bool isAtStart);
  Task<Head> readUnopened(const CallSyntax &syntax, bool isAtStart);
  Task<Head> readHead(const CallSyntax &syntax);
  Task<Head> readObjectHead(const CallSyntax &syntax);
  Task<Head> readNamedHead(const CallSyntax &syntax);
  Task<bool> readObject(const CallHead &head, const Sink &out);
  ValueReader valuesOf(const CallSyntax &syntax);

  Input &input;
  const ReplyMarkup &markup;
};

} // namespace ingot::syntax
