// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks both on.
#include "text/jinja/Lexer.h"

#include "text/Utf8.h"
#include "text/jinja/Limits.h"
#include "text/jinja/Strings.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace ingot::jinja {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view nameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool startsWithAny(std::string_view text, std::string_view set) {
  return !text.empty() && set.find(text.front()) != set.npos;
}

/// As Jinja does, makes every line end `\n` and drops the last one. Drops a byte order mark too.
std::string normalizeLines(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF"))
    source.remove_prefix(3);
  std::string result;
  for (size_t index = 0; index < source.size(); ++index) {
    if (source[index] != '\r')
      result += source[index];
    else if (!source.substr(index).starts_with("\r\n"))
      result += '\n';
  }
  if (result.ends_with('\n'))
    result.pop_back();
  return result;
}

class Lexer {
public:
  explicit Lexer(std::string_view source) : source(source), rest(source) {}

  Result<std::vector<Token>> run() && {
    while (!rest.empty()) {
      readText();
      if (Status status = rest.empty() ? Status() : readTag(); !status)
        return fail("line {}: {}", line, status.error().message);
    }
    emit(TokenKind::End, "the end of the template");
    return std::move(tokens);
  }

private:
  void emit(TokenKind kind, std::string_view text) {
    tokens.push_back({kind, std::string(text), line});
  }

  std::string_view take(size_t length) {
    std::string_view taken = rest.substr(0, length);
    rest.remove_prefix(taken.size());
    line += std::ranges::count(taken, '\n');
    return taken;
  }

  bool accept(std::string_view text) {
    if (!rest.starts_with(text))
      return false;
    take(text.size());
    return true;
  }

  void skipSpace() { take(rest.size() - strip(rest, Side::Left).size()); }

  void readText() {
    size_t end = rest.find('{');
    while (end != rest.npos && !startsWithAny(rest.substr(end + 1), "{%#"))
      end = rest.find('{', end + 1);
    bool startsLine = rest.size() == source.size() || *(rest.data() - 1) == '\n';
    std::string_view text = take(end);

    std::string_view sign = rest.empty() ? rest : rest.substr(2, 1);
    if (sign == "-") {
      text = strip(text, Side::Right);
    } else if (sign != "+" && !rest.empty() && !rest.starts_with("{{")) {
      size_t lastLine = text.rfind('\n') + 1;
      if ((lastLine > 0 || startsLine) && strip(text.substr(lastLine), Side::Left).empty())
        text = text.substr(0, lastLine);
    }
    if (!text.empty())
      emit(TokenKind::Text, text);
  }

  Status readTag() {
    std::string_view opening = take(2);
    if (startsWithAny(rest, "-+"))
      take(1);
    if (opening == "{#")
      return skipComment();
    emit(opening == "{{" ? TokenKind::OutputBegin : TokenKind::BlockBegin, opening);
    std::string_view closing = opening == "{{" ? "}}" : "%}";
    int firstLine = line;
    openBraces = 0;
    for (skipSpace(); openBraces > 0 || !acceptTagEnd(closing); skipSpace()) {
      if (rest.empty())
        return fail("the '{}' on line {} is never closed", opening, firstLine);
      INGOT_TRY(readToken());
    }
    tokens.push_back({TokenKind::TagEnd, std::string(closing), tokens.back().line});
    return {};
  }

  bool acceptTagEnd(std::string_view closing) {
    bool isOutput = closing == "}}";
    std::string_view sign = rest.substr(0, startsWithAny(rest, isOutput ? "-" : "-+") ? 1 : 0);
    if (!rest.substr(sign.size()).starts_with(closing))
      return false;
    take(sign.size() + closing.size());
    if (sign == "-")
      skipSpace();
    else if (sign.empty() && !isOutput)
      accept("\n");
    return true;
  }

  Status skipComment() {
    size_t end = rest.find("#}");
    if (end == rest.npos)
      return fail("the comment is never closed");
    take(end > 0 && startsWithAny(rest.substr(end - 1), "-+") ? end - 1 : end);
    acceptTagEnd("#}");
    return {};
  }

  Status readToken() {
    if (startsWithAny(rest, "'\""))
      return readString();
    if (!startsWithAny(rest, digits))
      return startsWithAny(rest, nameCharacters) ? readName() : readSymbol();
    readNumber();
    return {};
  }

  Status readName() {
    std::string_view name = take(rest.find_first_not_of(nameCharacters));
    if (name.size() > maxNameBytes)
      return fail("a name has {} bytes; the limit is {}", name.size(), maxNameBytes);
    emit(TokenKind::Name, name);
    return {};
  }

  Status readSymbol() {
    static constexpr auto pairs =
        std::to_array<std::string_view>({"//", "**", "==", "!=", "<=", ">="});
    bool isPair = std::ranges::count(pairs, rest.substr(0, 2)) > 0;
    if (!isPair && !startsWithAny(rest, "+-*/%~[](){}<>=.:|,"))
      return fail("unexpected character '{}'", rest.substr(0, utf8::first(rest).length));
    openBraces += rest.starts_with('{') - rest.starts_with('}');
    emit(TokenKind::Symbol, take(isPair ? 2 : 1));
    return {};
  }

  void readNumber() {
    auto takeDigits = [&] { return take(rest.find_first_not_of("0123456789_")); };
    // In `a.0.1` the numbers are indices.
    bool isIndex = tokens.back().kind == TokenKind::Symbol && tokens.back().text == ".";
    std::string number(takeDigits());
    size_t integerLength = number.size();
    if (!isIndex && rest.starts_with('.') && startsWithAny(rest.substr(1), digits)) {
      number += take(1);
      number += takeDigits();
    }
    if (!isIndex && startsWithAny(rest, "eE")) {
      size_t markLength = startsWithAny(rest.substr(1), "+-") ? 2 : 1;
      if (startsWithAny(rest.substr(markLength), digits)) {
        number += take(markLength);
        number += takeDigits();
      }
    }
    TokenKind kind = number.size() == integerLength ? TokenKind::Integer : TokenKind::Real;
    std::erase(number, '_');
    emit(kind, number);
  }

  Status readString() {
    std::string_view quote = take(1);
    int firstLine = line;
    std::string value;
    while (!accept(quote)) {
      if (rest.empty())
        return fail("the string on line {} is never closed", firstLine);
      if (accept("\\"))
        INGOT_TRY(readEscape(value));
      else
        value += take(1);
    }
    emit(TokenKind::String, value);
    return {};
  }

  Status readEscape(std::string &value) {
    constexpr std::string_view letters = "\\'\"abfnrtv";
    constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
    constexpr std::string_view octal = "01234567";
    if (startsWithAny(rest, letters)) {
      value += meanings[letters.find(take(1))];
    } else if (startsWithAny(rest, octal)) {
      return readCodePoint(value, std::min({rest.find_first_not_of(octal), rest.size(), size_t{3}}),
                           8);
    } else if (startsWithAny(rest, "xuU")) {
      std::string_view letter = take(1);
      return readCodePoint(value, letter == "x" ? 2 : letter == "u" ? 4 : 8, 16);
    } else if (!accept("\n")) {
      value += '\\';
    }
    return {};
  }

  Status readCodePoint(std::string &value, size_t length, int base) {
    std::string_view number = take(length);
    uint32_t codePoint = 0;
    const char *end = std::from_chars(number.begin(), number.end(), codePoint, base).ptr;
    bool isSurrogate = codePoint >= 0xD800 && codePoint <= 0xDFFF;
    if (number.size() != length || end != number.end() || codePoint > 0x10FFFF || isSurrogate)
      return fail("the escape '{}' is not a character", number);
    utf8::append(value, codePoint);
    return {};
  }

  std::string_view source;
  std::string_view rest;
  std::vector<Token> tokens;
  int line = 1;
  /// Inside a dict, `}}` does not end the tag.
  int openBraces = 0;
};

} // namespace

Result<std::vector<Token>> tokenize(std::string_view source) {
  std::string normalized = normalizeLines(source);
  return Lexer(normalized).run();
}

} // namespace ingot::jinja
