// A text that is still being written, for coroutines to read.
#include "runtime/syntax/Input.h"

namespace ingot::syntax {

void Input::wake() {
  if (reader && knows(awaited))
    std::exchange(reader, nullptr).resume();
}

void Input::push(std::string_view more) {
  text += more;
  wake();
}

void Input::finish(bool isCutOff) {
  hasEnded = true;
  isCut = isCutOff;
  wake();
}

Task<size_t> Input::afterSpace(size_t place) {
  while (isSpace(co_await at(place)))
    ++place;
  co_return place;
}

Task<int> Input::skipSpace() {
  position = co_await afterSpace(position);
  co_return co_await peek();
}

Task<bool> Input::spells(std::string_view bytes, size_t place) {
  for (unsigned char byte : bytes)
    if (co_await at(place++) != byte)
      co_return false;
  co_return true;
}

Task<Input::Match> Input::match(std::string_view marker, size_t place) {
  bool allowsSpace = true;
  for (unsigned char expected : marker) {
    if (isSpace(expected)) {
      allowsSpace = true;
      continue;
    }
    if (std::exchange(allowsSpace, false))
      place = co_await afterSpace(place);
    if (int byte = co_await at(place); byte != expected)
      co_return Match{.isUnfinished = byte == end, .after = place};
    ++place;
  }
  co_return Match{.isFound = true, .after = place};
}

Task<bool> Input::take(std::string_view marker) {
  Match found = co_await match(marker, position);
  if (found.isFound)
    position = found.after;
  co_return found.isFound;
}

Task<bool> Input::takeClosing(std::string_view marker) {
  Match found = co_await match(marker, position);
  if (found.isFound || found.isUnfinished)
    position = found.after;
  co_return found.isFound;
}

} // namespace ingot::syntax
