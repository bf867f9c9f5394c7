// Turns a value, as a model writes it, into JSON while it is being written.
#include "runtime/syntax/ValueReader.h"

#include "text/Utf8.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace ingot::syntax {
namespace {

/// Arguments come back in later requests, whose JSON may be nested this deep.
constexpr size_t maxValueDepth = 64;
constexpr std::string_view escapedBytes = "\"\\\b\f\n\r\t";
constexpr std::string_view escapeLetters = "\"\\bfnrt";

} // namespace

void writeEscaped(std::string_view text, const Sink &out) {
  for (const char &byte : text) {
    if (size_t index = escapedBytes.find(byte); index != escapedBytes.npos)
      out(std::string{'\\', escapeLetters[index]});
    else if (static_cast<unsigned char>(byte) < ' ')
      out(fmt::format("\\u{:04x}", static_cast<int>(byte)));
    else
      out({&byte, 1});
  }
}

void writeQuoted(std::string_view text, const Sink &out) {
  out("\"");
  writeEscaped(text, out);
  out("\"");
}

std::string_view jsonWord(std::string_view word) {
  if (word == "True" || word == "False")
    return word == "True" ? "true" : "false";
  return word == "None" ? "null" : word;
}

Task<size_t> endOfWord(Input &input, size_t place) {
  for (size_t start = place;; ++place) {
    int byte = co_await input.at(place);
    if (place - start == maxNameBytes || byte >= 0x80 ||
        !(std::isalnum(byte) || byte == '+' || byte == '-' || byte == '.'))
      co_return place;
  }
}

Task<bool> ValueReader::startsString() {
  int byte = co_await input.skipSpace();
  co_return byte == '"' || byte == '\'' ||
      (mayStart(quote, byte) && co_await input.spells(quote, input.position));
}

Task<std::optional<char32_t>> ValueReader::codeUnitAt(size_t place) {
  if (!co_await input.spells("\\u", place))
    co_return std::nullopt;
  for (size_t digit = 0; digit < 4; ++digit)
    if (!std::isxdigit(co_await input.at(place + 2 + digit)))
      co_return std::nullopt;
  co_return std::stoul(std::string(input.between(place + 2, place + 6)), nullptr, 16);
}

Task<std::string> ValueReader::readEscape() {
  if (std::optional<char32_t> unit = co_await codeUnitAt(input.position)) {
    input.position += 6;
    char32_t character = *unit;
    if (character >> 10 == 0xD800 >> 10) {
      std::optional<char32_t> low = co_await codeUnitAt(input.position);
      if (low && *low >> 10 == 0xDC00 >> 10) {
        character = 0x10000 + ((character & 0x3FF) << 10) + (*low & 0x3FF);
        input.position += 6;
      }
    }
    bool isLoneSurrogate = character >> 11 == 0xD800 >> 11;
    std::string text;
    utf8::append(text, isLoneSurrogate ? 0xFFFD : character);
    co_return text;
  }
  char letter = co_await input.at(++input.position);
  size_t index = escapeLetters.find(letter);
  // As in Python, the backslash of an unknown escape stays. That is what `\d` in a regex needs.
  if (index == escapeLetters.npos && letter != '/' && letter != '\'')
    co_return "\\";
  ++input.position;
  co_return std::string(1, index == escapeLetters.npos ? letter : escapedBytes[index]);
}

Task<bool> ValueReader::readString(const Sink &out, size_t mostBytes) {
  if (!co_await startsString())
    co_return false;
  size_t start = input.position;
  int opening = co_await input.peek();
  bool isRaw = opening != '"' && opening != '\'';
  std::string_view closing = isRaw ? quote : opening == '"' ? "\"" : "'";
  for (input.position += closing.size(); input.position - start <= mostBytes;) {
    int byte = co_await input.peek();
    if (byte == Input::end)
      break;
    if (byte == opening && co_await input.spells(closing, input.position)) {
      input.position += closing.size();
      co_return true;
    }
    if (byte == '\\' && !isRaw) {
      out(co_await readEscape());
    } else {
      ++input.position;
      out(input.between(input.position - 1, input.position));
    }
  }
  co_return false;
}

Task<std::optional<std::string>> ValueReader::readKey() {
  std::string key;
  if (co_await startsString()) {
    Sink keep = [&](std::string_view text) { key += text; };
    if (!co_await readString(keep))
      co_return std::nullopt;
  } else {
    constexpr std::string_view notInKeys = ":,{}\"\n";
    for (int byte = co_await input.peek();
         byte != Input::end && notInKeys.find(byte) == notInKeys.npos && key.size() < maxNameBytes;
         byte = co_await input.at(++input.position))
      key += static_cast<char>(byte);
    while (!key.empty() && isSpace(key.back()))
      key.pop_back();
    if (key.empty())
      co_return std::nullopt;
  }
  if (!co_await input.take(":"))
    co_return std::nullopt;
  co_return key;
}

Task<bool> ValueReader::readQuotedValue(Types types, const Sink &out) {
  std::string text;
  Sink keep = [&](std::string_view part) { text += part; };
  if (!co_await readString(keep))
    co_return false;
  if (isJsonOf(jsonWord(text), types))
    out(jsonWord(text));
  else
    writeQuoted(text, out);
  co_return true;
}

/// Whether a comma and one of these parameters come next. It does not move.
Task<bool> ValueReader::startsArgument(const ParameterTypes &types) {
  // A call that is a JSON object has these keys itself.
  static constexpr auto keysOfCalls = std::to_array<std::string_view>(
      {"name", "tool_name", "id", "type", "arguments", "parameters"});
  size_t start = input.position;
  std::optional<std::string> key;
  if (co_await input.take(","))
    key = co_await readKey();
  input.position = start;
  co_return (key && types.declared.contains(*key) && std::ranges::count(keysOfCalls, *key) == 0);
}

Task<bool> ValueReader::readItems(bool isObject, const ParameterTypes *types, const Sink &out,
                                  size_t depth) {
  if (depth == maxValueDepth || !co_await input.take(isObject ? "{" : "["))
    co_return false;
  out(isObject ? "{" : "[");
  std::string_view closing = isObject ? "}" : "]";
  for (bool isFirst = true;; isFirst = false) {
    bool mayGoOn = isFirst || co_await input.take(",");
    if (co_await input.take(closing)) {
      // One brace too many must not lose the arguments after it.
      if (!types || !co_await startsArgument(*types))
        break;
      mayGoOn = co_await input.take(",");
    } else if (!endMarker.empty() && (co_await input.match(endMarker, input.position)).isFound) {
      break;
    }
    if (!mayGoOn)
      co_return false;
    out(isFirst ? "" : ",");
    Types allowed = anyType;
    if (isObject) {
      std::optional<std::string> key = co_await readKey();
      if (!key)
        co_return false;
      writeQuoted(*key, out);
      out(":");
      allowed = types ? types->of(*key) : anyType;
    }
    if (!(allowed & stringType) && co_await startsString()) {
      if (!co_await readQuotedValue(allowed, out))
        co_return false;
    } else if (!co_await readValue(out, depth + 1)) {
      co_return false;
    }
  }
  out(closing);
  co_return true;
}

Task<bool> ValueReader::readArguments(const ParameterTypes &types, const Sink &out) {
  return readItems(/*isObject=*/true, &types, out, 0);
}

Task<bool> ValueReader::readValue(const Sink &out, size_t depth) {
  if (co_await startsString()) {
    out("\"");
    Sink escape = [&](std::string_view text) { writeEscaped(text, out); };
    if (!co_await readString(escape))
      co_return false;
    out("\"");
    co_return true;
  }
  if (int byte = co_await input.peek(); byte == '{' || byte == '[')
    co_return co_await readItems(byte == '{', nullptr, out, depth);
  size_t after = co_await endOfWord(input, input.position);
  std::string_view word = jsonWord(input.between(input.position, after));
  if (!isJsonOf(word, anyType))
    co_return false;
  out(word);
  input.position = after;
  co_return true;
}

} // namespace ingot::syntax
