#include "runtime/speculation/Lookup.h"

#include <algorithm>

namespace ingot {

void lookUpDraft(std::span<const uint32_t> text, int64_t count, std::vector<uint32_t> &draft) {
  // The second bounds the work for each place.
  constexpr int64_t shortestMatch = 3, longestMatch = 32;
  int64_t size = std::ssize(text), best = shortestMatch - 1, bestEnd = 0;
  for (int64_t end = size - 1; end > best && best < longestMatch; --end) {
    if (text[end - 1] != text.back() || text[end - 1 - best] != text[size - 1 - best])
      continue;
    int64_t length = 1;
    while (length < std::min(end, longestMatch) &&
           text[end - 1 - length] == text[size - 1 - length])
      ++length;
    if (length > best) {
      best = length;
      bestEnd = end;
    }
  }
  // What runs into the text's end is taken to repeat.
  for (int64_t index = 0; bestEnd > 0 && index < count; ++index)
    draft.push_back(text[bestEnd + index % (size - bestEnd)]);
}

} // namespace ingot
