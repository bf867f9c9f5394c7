#include "support/Progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <unistd.h>

using namespace std::chrono_literals;

namespace ingot {

static std::atomic<bool> allHidden = false;

void Progress::hideAll() { allHidden = true; }

void Progress::warn(const std::string &text) {
  if (!allHidden)
    std::fprintf(stderr, "ingot: warning: %s\n", text.c_str());
}

Progress::Progress(std::string label, uint64_t total)
    : label(std::move(label)), total(std::max<uint64_t>(total, 1)),
      onTerminal(isatty(STDERR_FILENO)), nextReport(Clock::now() + 1s) {}

Progress::~Progress() {
  if (shown && onTerminal)
    std::fputs("\r\x1b[K", stderr);
}

void Progress::advance(uint64_t amount) {
  std::lock_guard lock(mutex);
  done += amount;
  if (allHidden || Clock::now() < nextReport)
    return;
  nextReport = Clock::now() + (onTerminal ? 100ms : 5s);
  shown = true;
  std::string line = fmt::format("{}: {}%", label, 100 * done / total);
  std::fputs((onTerminal ? "\r\x1b[K" + line : line + "\n").c_str(), stderr);
}

} // namespace ingot
