// Python's string operations, on UTF-8.
#include "text/jinja/Strings.h"

#include "text/Utf8.h"
#include "text/jinja/Limits.h"

#include <utf8proc.h>

#include <cstring>
#include <set>

namespace ingot::jinja {
namespace {

bool isLineBreak(char32_t codePoint) {
  return std::u32string_view(U"\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029").find(codePoint) !=
         std::u32string_view::npos;
}

/// The offset of the first character that `matches`, or the text's size.
size_t findCharacter(std::string_view text, bool (*matches)(char32_t)) {
  size_t offset = 0;
  while (offset < text.size()) {
    utf8::Character character = utf8::first(text.substr(offset));
    if (matches(character.codePoint))
      break;
    offset += character.length;
  }
  return offset;
}

Status addPart(std::vector<std::string_view> &parts, std::string_view part) {
  parts.push_back(part);
  return checkSize(parts.size() * sizeof(std::string_view));
}

Result<std::vector<std::string_view>> splitAtSpace(std::string_view text, int64_t maxCuts) {
  std::vector<std::string_view> parts;
  for (text = strip(text, Side::Left); !text.empty(); text = strip(text, Side::Left)) {
    size_t end = std::ssize(parts) == maxCuts ? text.size() : findCharacter(text, isSpace);
    INGOT_TRY(addPart(parts, text.substr(0, end)));
    text.remove_prefix(end);
  }
  return parts;
}

bool wantsUpper(LetterCase letterCase, std::optional<char32_t> previous) {
  switch (letterCase) {
  case LetterCase::Lower:
    return false;
  case LetterCase::Upper:
    return true;
  case LetterCase::Capitalized:
    return !previous;
  case LetterCase::TitleAfterNonLetter:
    return !previous || utf8proc_tolower(*previous) == utf8proc_toupper(*previous);
  case LetterCase::TitleAfterGap:
    return !previous || isSpace(*previous) ||
           std::u32string_view(U"-({[<").find(*previous) != std::u32string_view::npos;
  }
  return false;
}

} // namespace

bool isSpace(char32_t codePoint) {
  return utf8::isSpace(codePoint) || (codePoint >= 0x1C && codePoint <= 0x1F);
}

size_t countCharacters(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); ++count)
    text.remove_prefix(utf8::first(text).length);
  return count;
}

std::vector<uint32_t> characterOffsets(std::string_view text) {
  std::vector<uint32_t> offsets{0};
  while (offsets.back() < text.size())
    offsets.push_back(offsets.back() + utf8::first(text.substr(offsets.back())).length);
  return offsets;
}

size_t findText(std::string_view text, std::string_view needle) {
  if (needle.empty())
    return 0;
  if (text.empty())
    return text.npos;
  const void *found = memmem(text.data(), text.size(), needle.data(), needle.size());
  return found ? static_cast<const char *>(found) - text.data() : text.npos;
}

std::string_view strip(std::string_view text, Side side, std::optional<std::string_view> set) {
  std::set<char32_t> members;
  for (std::string_view rest = set.value_or(""); !rest.empty();) {
    members.insert(utf8::first(rest).codePoint);
    rest.remove_prefix(utf8::first(rest).length);
  }
  auto isStripped = [&](utf8::Character character) {
    return set ? members.contains(character.codePoint) : isSpace(character.codePoint);
  };
  while (side != Side::Right && !text.empty() && isStripped(utf8::first(text)))
    text.remove_prefix(utf8::first(text).length);
  while (side != Side::Left && !text.empty() && isStripped(utf8::last(text)))
    text.remove_suffix(utf8::last(text).length);
  return text;
}

Result<std::vector<std::string_view>>
split(std::string_view text, std::optional<std::string_view> separator, int64_t maxCuts) {
  if (!separator)
    return splitAtSpace(text, maxCuts);
  if (separator->empty())
    return fail("cannot split at an empty separator");
  std::vector<std::string_view> parts;
  while (std::ssize(parts) != maxCuts) {
    size_t found = findText(text, *separator);
    if (found == text.npos)
      break;
    INGOT_TRY(addPart(parts, text.substr(0, found)));
    text.remove_prefix(found + separator->size());
  }
  parts.push_back(text);
  return parts;
}

Result<std::vector<std::string_view>> splitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    INGOT_TRY(addPart(lines, text.substr(0, findCharacter(text, isLineBreak))));
    text.remove_prefix(lines.back().size());
    if (!text.empty())
      text.remove_prefix(text.starts_with("\r\n") ? 2 : utf8::first(text).length);
  }
  return lines;
}

Result<std::string> replace(std::string_view text, std::string_view from, std::string_view to,
                            int64_t maxCount) {
  std::string result;
  for (int64_t count = 0; count != maxCount; ++count) {
    size_t found = findText(text, from);
    if (found == text.npos)
      break;
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
    INGOT_TRY(checkSize(result.size()));
    if (!from.empty())
      continue;
    // The empty string is found before each character and at the end.
    if (text.empty())
      break;
    size_t length = utf8::first(text).length;
    result.append(text.substr(0, length));
    text.remove_prefix(length);
  }
  return result.append(text);
}

std::string changeCase(std::string_view text, LetterCase letterCase) {
  std::string result;
  std::optional<char32_t> previous;
  while (!text.empty()) {
    utf8::Character character = utf8::first(text);
    auto codePoint = static_cast<int32_t>(character.codePoint);
    bool isUpper = wantsUpper(letterCase, previous);
    if (character.state != utf8::State::Valid)
      result += text.substr(0, character.length);
    else if (isUpper && codePoint == U'ß')
      result += "SS";
    else
      utf8::append(result, isUpper ? utf8proc_toupper(codePoint) : utf8proc_tolower(codePoint));
    previous = character.codePoint;
    text.remove_prefix(character.length);
  }
  return result;
}

} // namespace ingot::jinja
