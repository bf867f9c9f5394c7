// Reports the progress of long work on stderr.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace ingot {

/// Work that ends within a second prints nothing. A terminal gets one line that is redrawn; a log
/// gets a line every few seconds. Several threads may advance one Progress.
class Progress {
public:
  Progress(std::string label, uint64_t total);
  ~Progress();

  void advance(uint64_t amount = 1);

  /// A line about work that goes on regardless. `hideAll` hides it too.
  static void warn(const std::string &text);

  /// For a library, whose stderr belongs to its caller.
  static void hideAll();

private:
  using Clock = std::chrono::steady_clock;

  std::string label;
  uint64_t total;
  uint64_t done = 0;
  bool onTerminal;
  bool shown = false;
  Clock::time_point nextReport;
  std::mutex mutex;
};

} // namespace ingot
