// Cuts PTX text into words, numbers and marks.
#pragma once

#include "simulator/machine/Fault.h"
#include "simulator/ptx/Types.h"

namespace ingot::sim::ptx {

/// Refuses the text. Whoever catches this adds the line.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, const Args &...args) {
  raiseFault(FailureKind::InvalidImage, format, fmt::make_format_args(args...));
}

/// A place in the text. A word includes its dots, as in `ld.global.b32` or `%tid.x`.
class Tokens {
public:
  Tokens() = default;
  explicit Tokens(std::string_view text) : rest(text) { advance(); }

  /// Empty at the end.
  std::string_view peek() const { return current; }
  uint32_t line() const { return currentLine; }
  bool atNumber() const;
  /// The text from here to the next semicolon.
  std::string_view statement() const;

  std::string_view next();
  bool take(std::string_view token);
  void expect(std::string_view token);

  uint64_t integer();
  /// The bits of a constant, as an operand of that type.
  uint64_t literal(const Type &type);

  void skipLine();
  /// Passes the next semicolon, or the next pair of braces if that comes first.
  void skipStatement();

private:
  void advance();
  void skipBlanksAndComments();

  std::string_view current;
  std::string_view rest;
  uint32_t currentLine = 1;
};

} // namespace ingot::sim::ptx
