#include "runtime/cli/Keyboard.h"

#include "text/Utf8.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace ingot::cli {
namespace {

std::atomic<bool> sawInterrupt;
std::atomic<bool> sawResize;
std::atomic<bool> sawResume;
/// Wakes the reader, since any thread may be the one that takes a signal. It is never closed, as
/// that thread may be late.
std::atomic<int> signalBell = -1;

void noteSignal(int number) {
  int savedError = errno;
  (number == SIGINT ? sawInterrupt : number == SIGWINCH ? sawResize : sawResume) = true;
  uint64_t one = 1;
  [[maybe_unused]] ssize_t written = write(signalBell, &one, sizeof(one));
  errno = savedError;
}

} // namespace

Result<std::unique_ptr<Keyboard>> Keyboard::create() {
  if (signalBell < 0)
    signalBell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (signalBell < 0)
    return fail("cannot wait for the keyboard: {}", std::strerror(errno));
  std::unique_ptr<Keyboard> keyboard(new Keyboard);
  struct sigaction action = {};
  action.sa_handler = noteSignal;
  action.sa_flags = SA_RESTART;
  for (int number : {SIGINT, SIGWINCH, SIGCONT}) {
    struct sigaction earlier = {};
    sigaction(number, &action, &earlier);
    keyboard->earlierActions.emplace_back(number, earlier);
  }
  return keyboard;
}

Keyboard::~Keyboard() {
  for (const auto &[number, action] : earlierActions)
    sigaction(number, &action, nullptr);
}

bool Keyboard::isInterrupted() { return sawInterrupt; }
void Keyboard::forgetInterrupt() { sawInterrupt = false; }

void Keyboard::wait(int milliseconds) {
  std::array<pollfd, 2> sources = {{{STDIN_FILENO, POLLIN, 0}, {signalBell, POLLIN, 0}}};
  if (poll(sources.data(), sources.size(), milliseconds) <= 0)
    return;
  std::array<char, 4096> bytes;
  if (sources[1].revents != 0) {
    [[maybe_unused]] ssize_t rings = read(signalBell, bytes.data(), sizeof(uint64_t));
    return;
  }
  ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
  if (count <= 0) {
    hasEnded = count == 0 || (errno != EINTR && errno != EAGAIN);
    return;
  }
  unfinished.append(bytes.data(), count);
  std::string_view rest = unfinished;
  while (!rest.empty()) {
    utf8::Character character = utf8::first(rest);
    if (character.state == utf8::State::Unfinished)
      break;
    rest.remove_prefix(character.length);
    bool endsCrLf = isAfterReturn && character.codePoint == '\n';
    isAfterReturn = character.codePoint == '\r';
    if (!endsCrLf)
      characters.push_back(isAfterReturn ? U'\n' : character.codePoint);
  }
  unfinished.erase(0, unfinished.size() - rest.size());
}

Keyboard::Event Keyboard::next() {
  for (;; wait(-1)) {
    if (sawInterrupt) {
      characters.clear();
      return {Event::Kind::Interrupt};
    }
    if (sawResume.exchange(false))
      return {Event::Kind::Resume};
    if (sawResize.exchange(false))
      return {Event::Kind::Resize};
    if (!characters.empty()) {
      Event event{Event::Kind::Character, characters.front()};
      characters.pop_front();
      return event;
    }
    if (hasEnded)
      return {Event::Kind::End};
  }
}

std::optional<char32_t> Keyboard::peek() {
  // Less than the time between two repeats of a key.
  constexpr int gapMilliseconds = 15;
  if (characters.empty() && !hasEnded)
    wait(gapMilliseconds);
  return characters.empty() ? std::nullopt : std::optional(characters.front());
}

} // namespace ingot::cli
