// Cuts a stream of text at the first stop string.
#include "runtime/server/StopScanner.h"

#include <algorithm>
#include <utility>

namespace ingot::server {

/// The length of the longest end of `text` that starts `marker` without being all of it.
static size_t unfinishedMarkerBytes(std::string_view text, std::string_view marker) {
  size_t length = std::min(text.size(), marker.size() - 1);
  while (!text.ends_with(marker.substr(0, length)))
    --length;
  return length;
}

std::string StopScanner::push(std::string_view text) {
  if (hasStopped())
    return {};
  held += text;
  size_t firstMatch = std::string::npos;
  size_t unfinished = 0;
  for (const std::string &stop : *stops) {
    if (size_t place = held.find(stop); place < firstMatch) {
      firstMatch = place;
      found = stop;
    }
    unfinished = std::max(unfinished, unfinishedMarkerBytes(held, stop));
  }
  bool stopped = hasStopped();
  std::string released = held.substr(0, stopped ? firstMatch : held.size() - unfinished);
  held.erase(0, stopped ? held.size() : released.size());
  return released;
}

std::string StopScanner::finish() { return std::exchange(held, {}); }

} // namespace ingot::server
