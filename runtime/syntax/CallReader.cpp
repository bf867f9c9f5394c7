// Reads the parts of a tool call, in the syntax that it is given.
#include "runtime/syntax/CallReader.h"

#include "runtime/syntax/ElementReader.h"

#include <algorithm>
#include <cctype>

namespace ingot::syntax {

ValueReader CallReader::valuesOf(const CallSyntax &syntax) {
  return {.input = input, .quote = syntax.quote, .endMarker = syntax.call.close};
}

Task<CallReader::Head> CallReader::readObjectHead(const CallSyntax &syntax) {
  if (!co_await input.take("{"))
    co_return std::nullopt;
  ValueReader values = valuesOf(syntax);
  CallHead head{.syntax = &syntax};
  // Models mix up the keys of the families, and copy `type` from the list of tools.
  const std::array<std::string_view, 5> keys = {syntax.members.name, "name", "arguments",
                                                "parameters", syntax.members.arguments};
  do {
    // Code has many braces, and what follows them must not be held back.
    int first = co_await input.skipSpace();
    if (first != '"' && first != '\'')
      co_return std::nullopt;
    std::string key;
    Sink keep = [&](std::string_view text) { key += text; };
    if (!co_await values.readString(keep, maxNameBytes) || !co_await input.take(":"))
      co_return std::nullopt;
    size_t index = std::ranges::find(keys, key) - keys.begin();
    if (index < 2) {
      key.clear();
      if (!co_await values.readString(keep, maxNameBytes))
        co_return std::nullopt;
      auto tool = markup.tools.find(key);
      if (tool == markup.tools.end())
        co_return std::nullopt;
      head.name = tool->first;
      head.types = &tool->second;
    } else if (index < keys.size()) {
      if (co_await values.startsString() || co_await input.peek() == '{')
        head.argumentsAt = input.position;
      else if (!co_await input.spells("null", input.position))
        co_return std::nullopt;
      if (!(head.types && head.argumentsAt) && !co_await values.readValue(discard))
        co_return std::nullopt;
    } else if ((key != "type" && key != "id") || !co_await values.readValue(discard)) {
      co_return std::nullopt;
    }
    if (head.types && head.argumentsAt)
      co_return head;
  } while (co_await input.take(","));
  bool ends = co_await input.skipSpace() == '}';
  co_return (ends && head.types) ? Head(head) : std::nullopt;
}

Task<CallReader::Head> CallReader::readNamedHead(const CallSyntax &syntax) {
  if (!co_await input.take(syntax.name.open))
    co_return std::nullopt;
  co_await input.skipSpace();
  // The name goes on for as long as that of some tool does.
  std::string name;
  for (int byte = co_await input.peek(); byte != Input::end;
       byte = co_await input.at(++input.position)) {
    name += static_cast<char>(byte);
    auto next = markup.tools.lower_bound(name);
    if (next == markup.tools.end() || !next->first.starts_with(name)) {
      name.pop_back();
      break;
    }
  }
  auto tool = markup.tools.find(name);
  if (tool == markup.tools.end() || !co_await input.take(syntax.name.close))
    co_return std::nullopt;
  if (!syntax.idMark.empty() && co_await input.take(syntax.idMark))
    while (std::isalnum(co_await input.peek()))
      ++input.position;
  co_await input.take(syntax.arguments.open);
  bool goesOn = false;
  if (syntax.hasElements())
    goesOn = (co_await ElementReader::continuesAt(input, syntax, input.position)).isFound;
  else
    goesOn = co_await input.skipSpace() == '{';
  co_return goesOn ? Head({&syntax, tool->first, &tool->second, input.position}) : std::nullopt;
}

Task<CallReader::Head> CallReader::readHead(const CallSyntax &syntax) {
  return syntax.isJsonObject() ? readObjectHead(syntax) : readNamedHead(syntax);
}

/// Text may quote a call. So one that lacks its opening marker counts only if it has its closing
/// marker, or is all of the answer.
Task<CallReader::Head> CallReader::readUnopened(const CallSyntax &syntax, bool isAtStart) {
  Head head = co_await readHead(syntax);
  size_t afterHead = input.position;
  if (!head || !co_await readArguments(*head, discard))
    co_return std::nullopt;
  bool isClosed = co_await readClosing(syntax);
  if (!isClosed && !(isAtStart && co_await input.skipSpace() == Input::end && !input.hasMetCut()))
    co_return std::nullopt;
  input.position = afterHead;
  co_return head;
}

Task<CallReader::Head> CallReader::readOpeningIn(const CallSyntax &syntax, bool isAtStart) {
  int byte = co_await input.peek();
  if (syntax.trigger().empty() ? isAtStart : mayStart(syntax.trigger(), byte))
    if (co_await input.take(syntax.list.open) && co_await input.take(syntax.call.open))
      co_return co_await readHead(syntax);
  if (!mayStart(syntax.isJsonObject() ? "{" : syntax.name.open, byte))
    co_return std::nullopt;
  if (syntax.opensWithName)
    co_return co_await readHead(syntax);
  if (markup.isConstrained || syntax.call.close.empty())
    co_return std::nullopt;
  co_return co_await readUnopened(syntax, isAtStart);
}

Task<CallReader::Head> CallReader::readOpening(bool isAtStart) {
  size_t start = input.position;
  const std::array candidates = {
      markup.calls, markup.isConstrained ? nullptr : callSyntaxNamed(markup.calls->slipsInto)};
  for (const CallSyntax *syntax : candidates) {
    if (!syntax)
      continue;
    if (Head head = co_await readOpeningIn(*syntax, isAtStart))
      co_return head;
    input.position = start;
  }
  co_return std::nullopt;
}

Task<CallReader::Head> CallReader::readNext(const CallSyntax &syntax) {
  size_t start = input.position;
  Head head;
  if (!syntax.separator.empty()) {
    co_await input.takeClosing(syntax.separator);
    if (co_await input.take(syntax.call.open))
      head = co_await readHead(syntax);
  }
  // A separator after the last call says nothing.
  if (!head) {
    input.position = start;
    co_await input.take(syntax.separator);
  }
  co_return head;
}

Task<bool> CallReader::readObject(const CallHead &head, const Sink &out) {
  ValueReader values = valuesOf(*head.syntax);
  if (!co_await values.startsString())
    co_return co_await values.readArguments(*head.types, out);
  // Some models write the arguments as OpenAI's API does, in a string.
  std::string text;
  Sink keep = [&](std::string_view part) { text += part; };
  if (!co_await values.readString(keep))
    co_return false;
  Input inner;
  inner.push(text.empty() ? "{}" : text);
  inner.finish(/*isCutOff=*/false);
  ValueReader innerValues{.input = inner};
  co_return co_await innerValues.readArguments(*head.types, out);
}

Task<bool> CallReader::readArguments(const CallHead &head, const Sink &out) {
  if (!head.argumentsAt) {
    out("{}");
    co_return true;
  }
  if (head.syntax->hasElements()) {
    ElementReader elements(input, *head.syntax, *head.types, markup.isConstrained, out);
    co_return co_await elements.read();
  }
  // The arguments may have come before the name.
  size_t afterHead = std::exchange(input.position, *head.argumentsAt);
  bool isRead = co_await readObject(head, out);
  input.position = std::max(input.position, afterHead);
  co_return isRead;
}

Task<bool> CallReader::readClosing(const CallSyntax &syntax) {
  if (syntax.isJsonObject()) {
    ValueReader values = valuesOf(syntax);
    size_t afterMembers = input.position;
    while (co_await input.take(",") && co_await values.readKey() &&
           co_await values.readValue(discard))
      afterMembers = input.position;
    if (!input.hasMetCut())
      input.position = afterMembers;
    co_await input.take("}");
  }
  // Models miscount their braces.
  while (!syntax.hasElements() && co_await input.take("}")) {
  }
  co_await input.takeClosing(syntax.arguments.close);
  co_return co_await input.takeClosing(syntax.call.close);
}

} // namespace ingot::syntax
