// Turns arguments that are written one by one, between markers, into a JSON object.
#include "runtime/syntax/ElementReader.h"

namespace ingot::syntax {

static std::string_view withoutSpaceAtEnd(std::string_view text) {
  return text.substr(0, text.find_last_not_of(spaceBytes) + 1);
}

Task<Input::Match> ElementReader::continuesAt(Input &input, const CallSyntax &syntax,
                                              size_t place) {
  const std::array markers = {syntax.key.open, syntax.arguments.close, syntax.call.close};
  for (std::string_view marker : markers) {
    Input::Match match = co_await input.match(marker, place);
    if (!marker.empty() && (match.isFound || match.isUnfinished))
      co_return match;
  }
  co_return Input::Match();
}

Task<std::optional<ElementReader::Key>> ElementReader::keyAt(size_t place) {
  Input::Match open = co_await input.match(syntax.key.open, place);
  for (place = open.after; open.isFound && place - open.after <= maxNameBytes; ++place) {
    int byte = co_await input.at(place);
    if (byte == Input::end || byte == '\n')
      break;
    if (!mayStart(syntax.key.close, byte))
      continue;
    if (Input::Match close = co_await input.match(syntax.key.close, place); close.isFound)
      co_return Key{std::string(input.between(open.after, place)), close.after};
  }
  co_return std::nullopt;
}

/// Whether the line at `place` starts a parameter that is still missing, or ends the last call.
Task<bool> ElementReader::lacksClosingAt(size_t place) {
  if (isSpace(co_await input.at(place)))
    co_return false;
  if (std::optional<Key> key = co_await keyAt(place))
    co_return types.declared.contains(key->name) && !written.contains(key->name);
  co_return (co_await input.match(syntax.arguments.close, place))
      .isFound &&co_await endsCallsAt(place);
}

/// Whether the call's closing markers are followed by another call, or the reply ends among them.
Task<bool> ElementReader::endsCallsAt(size_t place) {
  const std::array markers = {syntax.arguments.close, syntax.call.close, syntax.call.open};
  for (std::string_view marker : markers) {
    Input::Match match = co_await input.match(marker, place);
    if (!match.isFound)
      co_return match.isUnfinished && !input.hasMetCut();
    place = match.after;
  }
  co_return true;
}

Task<ElementReader::Place> ElementReader::valueEndAt(size_t place) {
  std::string_view padding = syntax.padding;
  std::string_view close = withoutSpaceAtEnd(syntax.value.close);
  bool hasPadding = co_await input.spells(padding, place);
  size_t marker = hasPadding ? place + padding.size() : place;
  size_t after = marker + close.size();
  if (!co_await input.spells(close, marker)) {
    bool isLacking = !isExact && !padding.empty() && hasPadding && co_await lacksClosingAt(marker);
    co_return isLacking ? Place(marker) : std::nullopt;
  }
  if (isExact)
    co_return hasPadding ? Place(after) : std::nullopt;
  // Where values have lines of their own, a marker that starts no line needs more proof.
  if (isPadded && !hasPadding && place != valueStart) {
    if (!co_await input.spells(padding, after))
      co_return std::nullopt;
    bool ends = co_await keyAt(after) || co_await endsCallsAt(after);
    co_return ends ? Place(after) : std::nullopt;
  }
  Input::Match next = co_await continuesAt(input, syntax, after);
  co_return next.isFound || next.isUnfinished ? Place(after) : std::nullopt;
}

Task<bool> ElementReader::readText(const Sink &sink) {
  for (;; ++input.position) {
    int byte = co_await input.peek();
    if (byte == Input::end)
      co_return false;
    if (mayStart(syntax.padding, byte) || mayStart(syntax.value.close, byte)) {
      if (Place next = co_await valueEndAt(input.position)) {
        input.position = *next;
        co_return true;
      }
    }
    sink(input.between(input.position, input.position + 1));
  }
}

Task<bool> ElementReader::readValue(Types allowed) {
  isPadded = co_await input.spells(syntax.padding, input.position);
  input.position += isPadded ? syntax.padding.size() : 0;
  valueStart = input.position;
  bool takesString = allowed & stringType;
  size_t first = takesString ? valueStart : co_await input.afterSpace(valueStart);
  int byte = co_await input.at(first);
  bool mayNest = (byte == '{' && (allowed & objectType)) || (byte == '[' && (allowed & arrayType));

  if (mayNest && !takesString) {
    ValueReader reader{.input = input, .endMarker = syntax.value.close};
    if (!co_await reader.readValue(out, 1))
      co_return false;
    co_await input.takeClosing(syntax.value.close);
    co_return true;
  }
  // A text is held back only for as long as it may turn out to be of another type.
  if (mayNest || !takesString ||
      (allowed != stringType && co_await valueEndAt(co_await endOfWord(input, first)))) {
    std::string text;
    Sink keep = [&](std::string_view part) { text += part; };
    if (!co_await readText(keep))
      co_return false;
    std::string_view json =
        std::string_view(text).substr(std::min(first - valueStart, text.size()));
    json = jsonWord(withoutSpaceAtEnd(json));
    if (isJsonOf(json, allowed & ~stringType))
      out(json);
    else
      writeQuoted(text, out);
    co_return true;
  }
  out("\"");
  Sink escape = [&](std::string_view part) { writeEscaped(part, out); };
  if (!co_await readText(escape))
    co_return false;
  out("\"");
  co_return true;
}

Task<bool> ElementReader::read() {
  out("{");
  while (std::optional<Key> key = co_await keyAt(input.position)) {
    input.position = key->after;
    if (!co_await input.take(syntax.value.open))
      co_return false;
    out(written.empty() ? "" : ",");
    writeQuoted(key->name, out);
    out(":");
    written.insert(key->name);
    if (!co_await readValue(types.of(key->name)))
      co_return false;
  }
  // A model may end its turn without the closing markers.
  Input::Match next = co_await continuesAt(input, syntax, input.position);
  bool isKey = (co_await input.match(syntax.key.open, input.position)).isFound;
  if (isKey || !(next.isFound || (next.isUnfinished && !input.hasMetCut())))
    co_return false;
  out("}");
  co_return true;
}

} // namespace ingot::syntax
