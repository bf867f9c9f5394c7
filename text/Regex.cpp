// A compiled Unicode regular expression.
#include "text/Regex.h"

#include "text/Utf8.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <utility>

namespace ingot {
namespace {

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char *>(message.data());
}

/// For the places that one match may backtrack to.
constexpr uint32_t maxHeapKibibytes = 256 << 10;

/// PCRE2's own limit starts anew at each position, and misses how far a repeat reads. So the work
/// is counted here, in a call before each item of the pattern.
struct Meter {
  static int count(pcre2_callout_block *block, void *self) {
    auto &meter = *static_cast<Meter *>(self);
    size_t now = block->current_position, before = std::exchange(meter.position, now);
    return meter.budget.spend(1 + std::max(now, before) - std::min(now, before))
               ? 0
               : PCRE2_ERROR_CALLOUT;
  }

  Regex::Budget &budget;
  size_t position = 0;
};

} // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code *code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE |
                                       PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT,
                                   &error, &offset, nullptr);
  if (!code)
    return fail("the pattern '{}' is invalid at byte {}: {}", pattern, offset, describe(error));
  // Where machine code cannot be made, pcre2_match interprets the pattern.
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  Regex regex;
  regex.code.reset(code, pcre2_code_free);
  // A comparison that fails would be work that no budget sees.
  uint32_t backReferences = 0;
  pcre2_pattern_info(code, PCRE2_INFO_BACKREFMAX, &backReferences);
  if (backReferences != 0)
    return fail("the pattern '{}' has a back reference, which is not supported", pattern);
  return regex;
}

Result<std::vector<Regex::Match>> Regex::findAll(std::string_view text, Budget &budget) const {
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!data || !context)
    return fail("out of memory while splitting the text");
  Meter meter{budget};
  pcre2_set_callout(context.get(), Meter::count, &meter);
  pcre2_set_match_limit(context.get(), UINT32_MAX);
  pcre2_set_heap_limit(context.get(), maxHeapKibibytes);

  std::vector<Match> matches;
  for (size_t position = 0; position < text.size();) {
    auto match = [&](uint32_t options) {
      // Checking the UTF-8 again for each match would take quadratic time.
      return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                         position, options | PCRE2_NO_UTF_CHECK, data.get(), context.get());
    };
    int status = match(0);
    // The machine code has a small stack, which a group that repeats over a long word fills.
    if (status == PCRE2_ERROR_JIT_STACKLIMIT)
      status = match(PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH)
      break;
    if (status < 0)
      return fail("the tokenizer's pattern cannot split this text: {}",
                  status == PCRE2_ERROR_CALLOUT
                      ? "it takes too many steps for a text of this length"
                      : describe(status));
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data.get());
    matches.push_back({bounds[0], bounds[1]});
    position = bounds[1];
    if (bounds[0] == bounds[1] && position < text.size())
      position += utf8::first(text.substr(position)).length;
  }
  return matches;
}

} // namespace ingot
