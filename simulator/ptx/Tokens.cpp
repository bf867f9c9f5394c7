// Cuts PTX text into words, numbers and marks.
#include "simulator/ptx/Tokens.h"

#include <algorithm>
#include <charconv>

namespace ingot::sim::ptx {
namespace {

bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

bool isInWord(char letter) {
  return isDigit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || letter == '_' ||
         letter == '$' || letter == '%' || letter == '.';
}

/// Whether the number starts with a zero and this letter, in either case.
bool hasPrefix(std::string_view number, char letter) {
  return number.size() > 2 && number[0] == '0' && (number[1] | 0x20) == letter;
}

uint64_t parseDigits(std::string_view digits, int base) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || end != digits.data() + digits.size())
    reject("expected a whole number, found '{}'", digits);
  return value;
}

} // namespace

void Tokens::skipBlanksAndComments() {
  while (!rest.empty()) {
    size_t length = 1;
    if (rest.starts_with("//"))
      length = std::min(rest.find('\n'), rest.size());
    else if (rest.starts_with("/*"))
      length = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    else if (static_cast<unsigned char>(rest.front()) > ' ')
      return;
    currentLine += std::count(rest.begin(), rest.begin() + length, '\n');
    rest.remove_prefix(length);
  }
}

void Tokens::advance() {
  skipBlanksAndComments();
  size_t length = 0;
  while (length < rest.size()) {
    if (isInWord(rest[length]))
      ++length;
    else if (rest.substr(length).starts_with("::"))
      length += 2;
    else
      break;
  }
  if (rest.starts_with('"'))
    length = std::min(rest.find('"', 1), rest.size() - 1) + 1;
  current = rest.substr(0, std::max<size_t>(length, 1));
  rest.remove_prefix(current.size());
}

bool Tokens::atNumber() const {
  return current == "-" || (!current.empty() && isDigit(current[0]));
}

std::string_view Tokens::statement() const {
  return {current.data(), current.size() + std::min(rest.find(';'), rest.size())};
}

std::string_view Tokens::next() {
  std::string_view token = current;
  if (token.empty())
    reject("the text ends too soon");
  advance();
  return token;
}

bool Tokens::take(std::string_view token) {
  if (current != token)
    return false;
  advance();
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!take(token))
    reject("expected '{}', found '{}'", token, current);
}

uint64_t Tokens::integer() {
  bool isNegative = take("-");
  std::string_view number = next();
  if (number.ends_with('U'))
    number.remove_suffix(1);
  uint64_t value = hasPrefix(number, 'x')   ? parseDigits(number.substr(2), 16)
                   : hasPrefix(number, 'b') ? parseDigits(number.substr(2), 2)
                                            : parseDigits(number, number.starts_with('0') ? 8 : 10);
  return isNegative ? -value : value;
}

uint64_t Tokens::literal(const Type &type) {
  if (hasPrefix(current, 'f') || hasPrefix(current, 'd')) {
    const Type &written = *findType(hasPrefix(current, 'f') ? "f32" : "f64");
    uint64_t bits = parseDigits(next().substr(2), 16);
    bool converts = type.isFloat() && &type != &written;
    return converts ? encodeFloat(decodeFloat(bits, written), type) : bits;
  }
  if (!type.isFloat())
    return integer();
  double sign = take("-") ? -1 : 1;
  double value = 0;
  std::string_view number = next();
  auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  if (error != std::errc() || end != number.data() + number.size())
    reject("expected a real number, found '{}'", number);
  return encodeFloat(sign * value, type);
}

void Tokens::skipLine() {
  rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
  advance();
}

void Tokens::skipStatement() {
  for (int depth = 0;;) {
    std::string_view token = next();
    depth += (token == "{") - (token == "}");
    if (depth <= 0 && (token == ";" || token == "}"))
      return;
  }
}

} // namespace ingot::sim::ptx
