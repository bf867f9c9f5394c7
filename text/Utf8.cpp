// Reads UTF-8 that may be damaged or cut short.
#include "text/Utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace ingot::utf8 {
namespace {

constexpr char32_t replacementCodePoint = 0xFFFD;
constexpr auto nfcOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);

// utf8proc's own decomposition orders marks in quadratic time, so they are sorted here.
std::vector<int32_t> decompose(std::string_view text) {
  std::vector<int32_t> points;
  std::multimap<int, int32_t> marksByClass;
  auto flushMarks = [&] {
    for (auto [combiningClass, mark] : marksByClass)
      points.push_back(mark);
    marksByClass.clear();
  };
  while (!text.empty()) {
    Character character = first(text);
    text.remove_prefix(character.length);
    // No canonical decomposition is longer than 4.
    std::array<int32_t, 8> parts{};
    auto count = utf8proc_decompose_char(static_cast<int32_t>(character.codePoint), parts.data(),
                                         parts.size(), nfcOptions, nullptr);
    for (int32_t part : std::span(parts).first(count)) {
      if (int combiningClass = utf8proc_get_property(part)->combining_class) {
        marksByClass.emplace(combiningClass, part);
      } else {
        flushMarks();
        points.push_back(part);
      }
    }
  }
  flushMarks();
  return points;
}

void appendComposed(std::string &text, std::vector<int32_t> points) {
  // utf8proc 2.8 takes this vowel for an empty final consonant, and loses it after a syllable.
  constexpr int32_t jungseongOYae = 0x11A7;
  for (auto begin = points.begin(); begin != points.end();) {
    auto end = std::find(begin + 1, points.end(), jungseongOYae);
    auto count = utf8proc_normalize_utf32(&*begin, end - begin, nfcOptions);
    for (auto point = begin; point != begin + count; ++point)
      append(text, *point);
    begin = end;
  }
}

} // namespace

// The byte ranges are those of table 3-7 in the Unicode Standard.
Character first(std::string_view text) {
  auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80)
    return {State::Valid, 1, lead};
  if (lead < 0xC2 || lead > 0xF4)
    return {State::Invalid, 1, replacementCodePoint};

  size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t codePoint = lead & (0x7F >> length);
  for (size_t index = 1; index < length; ++index) {
    if (index == text.size())
      return {State::Unfinished, index, replacementCodePoint};
    auto byte = static_cast<uint8_t>(text[index]);
    if (byte < lowest || byte > highest)
      return {State::Invalid, index, replacementCodePoint};
    codePoint = codePoint << 6 | (byte & 0x3F);
    lowest = 0x80;
    highest = 0xBF;
  }
  return {State::Valid, length, codePoint};
}

Character last(std::string_view text) {
  for (size_t length = 1; length <= std::min<size_t>(4, text.size()); ++length) {
    Character character = first(text.substr(text.size() - length));
    if (character.state == State::Valid && character.length == length)
      return character;
  }
  return {State::Invalid, 1, replacementCodePoint};
}

Run firstRun(std::string_view text) {
  bool valid = first(text).state == State::Valid;
  size_t length = 0;
  while (length < text.size()) {
    Character character = first(text.substr(length));
    if ((character.state == State::Valid) != valid)
      break;
    length += character.length;
  }
  return {text.substr(0, length), valid};
}

size_t countCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](uint8_t byte) { return (byte & 0xC0) != 0x80; });
}

void append(std::string &text, char32_t codePoint) {
  std::array<uint8_t, 4> bytes{};
  auto count = utf8proc_encode_char(static_cast<int32_t>(codePoint), bytes.data());
  text.append(bytes.begin(), bytes.begin() + count);
}

bool isSpace(char32_t codePoint) {
  if ((codePoint >= '\t' && codePoint <= '\r') || codePoint == 0x85)
    return true;
  utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(codePoint));
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

std::string toNfc(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    Run run = firstRun(text);
    text.remove_prefix(run.text.size());
    if (run.valid)
      appendComposed(result, decompose(run.text));
    else
      result += run.text;
  }
  return result;
}

std::string toNfd(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    Run run = firstRun(text);
    text.remove_prefix(run.text.size());
    if (!run.valid) {
      result += run.text;
      continue;
    }
    for (int32_t codePoint : decompose(run.text))
      append(result, codePoint);
  }
  return result;
}

std::string toLowercase(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    Character character = first(text);
    if (character.state != State::Valid)
      result += text.substr(0, character.length);
    else if (character.codePoint == U'\u0130') // The only one whose lower case is two characters.
      result += "i\u0307";
    else
      append(result, utf8proc_tolower(static_cast<int32_t>(character.codePoint)));
    text.remove_prefix(character.length);
  }
  return result;
}

} // namespace ingot::utf8
