// A compiled Unicode regular expression.
#include "runtime/text/Regex.h"

#include "runtime/text/Utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace ingot {
namespace {

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char *>(message.data());
}

/// A pattern may backtrack over the whole text a few times. One that needs more is stopped.
uint32_t backtrackingLimit(size_t textBytes) {
  return std::min<uint64_t>(100'000 + 32 * textBytes, UINT32_MAX);
}

} // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code *code = pcre2_compile(
      reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr);
  if (!code)
    return fail("the pattern '{}' is invalid at byte {}: {}", pattern, offset, describe(error));
  // Where machine code cannot be made, pcre2_match interprets the pattern.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  Regex regex;
  regex.code.reset(code, pcre2_code_free);
  return regex;
}

Result<std::vector<Regex::Match>> Regex::findAll(std::string_view text) const {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !context)
    return fail("out of memory while splitting the text");
  pcre2_set_match_limit(context.get(), backtrackingLimit(text.size()));

  std::vector<Match> matches;
  for (size_t position = 0; position < text.size();) {
    // Checking the UTF-8 again for each match would take quadratic time.
    int status = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                             position, PCRE2_NO_UTF_CHECK, data.get(), context.get());
    if (status == PCRE2_ERROR_NOMATCH)
      break;
    if (status < 0)
      return fail("the tokenizer's pattern cannot split this text: {}", describe(status));
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data.get());
    matches.push_back({bounds[0], bounds[1]});
    position = bounds[1];
    if (bounds[0] == bounds[1] && position < text.size())
      position += utf8::first(text.substr(position)).length;
  }
  return matches;
}

} // namespace ingot
