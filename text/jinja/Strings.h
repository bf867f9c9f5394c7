// Python's string operations, on UTF-8.
#pragma once

#include "support/Result.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::jinja {

/// Python's `isspace`.
bool isSpace(char32_t codePoint);

size_t countCharacters(std::string_view text);

/// Where each character starts, followed by the text's size.
std::vector<uint32_t> characterOffsets(std::string_view text);

/// As `string_view::find`, but in linear time whatever the needle.
size_t findText(std::string_view text, std::string_view needle);

enum class Side { Left, Right, Both };

/// Removes the characters in `set`, or white space if there is no set.
std::string_view strip(std::string_view text, Side side,
                       std::optional<std::string_view> set = std::nullopt);

/// Cuts at `separator`, or at runs of white space. A negative `maxCuts` sets no limit.
Result<std::vector<std::string_view>>
split(std::string_view text, std::optional<std::string_view> separator, int64_t maxCuts);

Result<std::vector<std::string_view>> splitLines(std::string_view text);

/// A negative `maxCount` sets no limit.
Result<std::string> replace(std::string_view text, std::string_view from, std::string_view to,
                            int64_t maxCount);

enum class LetterCase {
  Lower,
  Upper,
  /// Only the first character is upper case.
  Capitalized,
  /// Upper case after anything but a letter, as the method `title`.
  TitleAfterNonLetter,
  /// Upper case after white space, a hyphen or an opening bracket, as the filter `title`.
  TitleAfterGap,
};

std::string changeCase(std::string_view text, LetterCase letterCase);

} // namespace ingot::jinja
