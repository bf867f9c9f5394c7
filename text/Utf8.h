// Reads UTF-8 that may be damaged or cut short.
#pragma once

#include <string>
#include <string_view>

namespace ingot::utf8 {

inline constexpr std::string_view replacementCharacter = "\xEF\xBF\xBD";

enum class State {
  Valid,
  Invalid,
  /// The text ends inside what could still become a character.
  Unfinished,
};

struct Character {
  State state;
  /// At least 1. For bad bytes, the maximal subpart that Unicode replaces with one U+FFFD.
  size_t length;
  /// U+FFFD unless valid.
  char32_t codePoint;
};

/// `text` must not be empty.
Character first(std::string_view text);
Character last(std::string_view text);

/// The longest start of `text` that is all valid, or all invalid.
struct Run {
  std::string_view text;
  bool valid;
};
Run firstRun(std::string_view text);

/// Counts the bytes that can start a character.
size_t countCharacters(std::string_view text);

void append(std::string &text, char32_t codePoint);

/// Unicode's White_Space property.
bool isSpace(char32_t codePoint);

/// Normalization form C. Bad bytes stay as they are.
std::string toNfc(std::string_view text);
/// Normalization form D. Bad bytes stay as they are.
std::string toNfd(std::string_view text);
/// Maps each character by itself. Bad bytes stay as they are.
std::string toLowercase(std::string_view text);

} // namespace ingot::utf8
