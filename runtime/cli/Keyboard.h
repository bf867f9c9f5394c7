// What reaches a program from the terminal on stdin: characters, and the signals of its keys.
#pragma once

#include "support/Result.h"

#include <csignal>
#include <deque>
#include <memory>
#include <optional>

namespace ingot::cli {

/// While it lives, Ctrl-C does not end the process. There can be only one.
class Keyboard {
public:
  struct Event {
    enum class Kind : uint8_t { Character, Interrupt, Resize, Resume, End };
    Kind kind;
    /// Any kind of line end is '\n'. A byte that is not UTF-8 is U+FFFD.
    char32_t character = 0;
  };

  static Result<std::unique_ptr<Keyboard>> create();
  Keyboard(const Keyboard &) = delete;
  ~Keyboard();

  Event next();
  /// The next character, if it follows as closely as those of a paste do.
  std::optional<char32_t> peek();

  /// Whether Ctrl-C was pressed since it was last forgotten. `next` reports it until then.
  static bool isInterrupted();
  static void forgetInterrupt();

private:
  Keyboard() = default;
  /// Waits for input or a signal; for ever if `milliseconds` is negative.
  void wait(int milliseconds);

  std::deque<char32_t> characters;
  std::string unfinished;
  bool isAfterReturn = false;
  bool hasEnded = false;
  std::deque<std::pair<int, struct sigaction>> earlierActions;
};

} // namespace ingot::cli
