// A text that is still being written, for coroutines to read.
#pragma once

#include "runtime/syntax/Task.h"

#include <string>
#include <string_view>

namespace ingot::syntax {

/// A reader that asks for a byte which has not come yet waits for it. So what it finds cannot
/// depend on where the text was cut into pieces.
class Input {
public:
  /// In place of a byte past the end.
  static constexpr int end = -1;

  // NOLINTBEGIN(readability-identifier-naming): the language fixes these names.
  struct Byte {
    Input &input;
    size_t place;

    bool await_ready() const { return input.knows(place); }
    void await_suspend(std::coroutine_handle<> reader) {
      input.reader = reader;
      input.awaited = place;
    }
    int await_resume() {
      input.ranOut |= place >= input.text.size();
      return place < input.text.size() ? static_cast<unsigned char>(input.text[place]) : end;
    }
  };
  // NOLINTEND(readability-identifier-naming)

  struct Match {
    bool isFound = false;
    /// The text ends before the marker does, and agrees with it so far.
    bool isUnfinished = false;
    size_t after = 0;
  };

  /// These let the reader go on.
  void push(std::string_view more);
  void finish(bool isCutOff);

  Byte at(size_t place) { return {*this, place}; }
  Byte peek() { return at(position); }
  /// The first place from `place` on that has no white space.
  Task<size_t> afterSpace(size_t place);
  /// Moves past white space, and gives the byte there.
  Task<int> skipSpace();
  /// Whether exactly these bytes stand at `place`.
  Task<bool> spells(std::string_view bytes, size_t place);
  /// Any white space may stand before the marker, and wherever it has some. That at its end is
  /// left.
  Task<Match> match(std::string_view marker, size_t place);
  /// Moves past the marker if it comes next.
  Task<bool> take(std::string_view marker);
  /// The same, but the start of the marker will do if the text ends there.
  Task<bool> takeClosing(std::string_view marker);

  /// Of bytes that have been looked at. Valid until the reader waits.
  std::string_view between(size_t first, size_t last) const {
    return std::string_view(text).substr(first, last - first);
  }
  /// Drops the end of a text that has ended.
  void truncate(size_t size) { text.resize(size); }
  /// Whether the reader has met the end, and the writer had not finished there.
  bool hasMetCut() const { return ranOut && isCut; }

  size_t position = 0;

private:
  bool knows(size_t place) const { return place < text.size() || hasEnded; }
  void wake();

  std::string text;
  bool hasEnded = false;
  bool isCut = false;
  bool ranOut = false;
  std::coroutine_handle<> reader;
  size_t awaited = 0;
};

inline bool isSpace(int byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

/// A cheap test to make before a match.
inline bool mayStart(std::string_view marker, int byte) {
  return !marker.empty() && static_cast<unsigned char>(marker.front()) == byte;
}

} // namespace ingot::syntax
