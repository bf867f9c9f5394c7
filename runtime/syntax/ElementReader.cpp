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

Task<std::optional<ElementReader::Key>> ElementReader::nameAt(Markers markers, size_t place) {
  Input::Match open = co_await input.match(markers.open, place);
  for (place = open.after; open.isFound && place - open.after <= maxNameBytes; ++place) {
    int byte = co_await input.at(place);
    if (byte == Input::end || byte == '\n')
      break;
    if (!mayStart(markers.close, byte))
      continue;
    if (Input::Match close = co_await input.match(markers.close, place); close.isFound)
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
  if (!(co_await input.match(syntax.arguments.close, place)).isFound)
    co_return false;
  co_return co_await endsCallsAt(place);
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

/// The first marker from `place` on that can end a value, unless one of `stops` comes before it.
Task<ElementReader::Place> ElementReader::nextClosing(size_t place,
                                                      std::span<const std::string_view> stops) {
  std::string_view close = withoutSpaceAtEnd(syntax.value.close);
  for (int byte = co_await input.at(place); byte != Input::end; byte = co_await input.at(++place)) {
    for (std::string_view stop : stops)
      if (mayStart(stop, byte) && (co_await input.match(stop, place)).isFound)
        co_return std::nullopt;
    if (!mayStart(close, byte) || !co_await input.spells(close, place))
      continue;
    Input::Match next = co_await continuesAt(input, syntax, place + close.size());
    if (next.isFound || next.isUnfinished)
      co_return place;
  }
  co_return std::nullopt;
}

/// Skips those of the call's closing markers that stand at `place`.
Task<size_t> ElementReader::afterClosings(size_t place) {
  const std::array markers = {syntax.arguments.close, syntax.call.close};
  for (std::string_view marker : markers)
    if (Input::Match match = co_await input.match(marker, place); match.isFound)
      place = match.after;
  co_return place;
}

/// Whether the call seems to end at `place`, but text follows that ends as only a value does.
Task<bool> ElementReader::goesOnAfterClosing(size_t place) {
  place = co_await afterClosings(place);
  // Models also write their closing markers twice.
  if ((co_await input.match(syntax.value.close, place)).isFound)
    co_return false;
  const std::array openings = {syntax.call.open, syntax.name.open, syntax.key.open};
  co_return (co_await nextClosing(place, openings)).has_value();
}

/// Where a quoted call's arguments end, or the text does. Empty if only their start is quoted.
Task<ElementReader::Place> ElementReader::endOfArguments(size_t place) {
  for (int openValues = 0; openValues >= 0; ++place) {
    if (co_await input.at(place) == Input::end ||
        co_await input.spells(syntax.arguments.close, place))
      co_return place;
    if (co_await input.spells(syntax.name.open, place))
      break;
    openValues += co_await input.spells(syntax.key.open, place);
    openValues -= co_await input.spells(withoutSpaceAtEnd(syntax.value.close), place);
  }
  co_return std::nullopt;
}

/// Where the calls end that the value quotes from `start` on, or `start` if it quotes none. Calls
/// are quoted if the value is closed after them.
Task<size_t> ElementReader::endOfQuotation(size_t start) {
  // Each call of a reply may seem to quote all the later ones.
  constexpr size_t maxQuotedCalls = 16;
  std::optional<Key> name = co_await nameAt(syntax.name, start);
  if (!name || !co_await keyAt(name->after))
    co_return start;
  size_t place = start;
  for (size_t count = 0; name; ++count) {
    if (count == maxQuotedCalls)
      co_return start;
    Place last = co_await endOfArguments(name->after);
    if (!last)
      co_return start;
    place = searchedEnd = co_await afterClosings(*last);
    Input::Match opening = co_await input.match(syntax.call.open, place);
    name = co_await nameAt(syntax.name, opening.isFound ? opening.after : place);
  }
  if (knownClosing < place)
    knownClosing = (co_await nextClosing(place, {})).value_or(0);
  if (knownClosing >= place || input.hasMetCut())
    co_return place;
  searchedEnd = SIZE_MAX;
  co_return start;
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
  if (next.isFound && co_await goesOnAfterClosing(after))
    co_return std::nullopt;
  co_return next.isFound || next.isUnfinished ? Place(after) : std::nullopt;
}

Task<bool> ElementReader::readText(const Sink &sink) {
  for (size_t quotedEnd = 0;; ++input.position) {
    int byte = co_await input.peek();
    if (byte == Input::end)
      co_return false;
    if (!isExact && input.position >= searchedEnd && mayStart(syntax.name.open, byte))
      quotedEnd = co_await endOfQuotation(input.position);
    if (input.position >= quotedEnd &&
        (mayStart(syntax.padding, byte) || mayStart(syntax.value.close, byte))) {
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
    // Where no string fits, `null` is nearer to what is meant than "null", whatever the schema
    // says.
    if (isJsonOf(json, (takesString ? allowed : anyType) & ~stringType))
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
