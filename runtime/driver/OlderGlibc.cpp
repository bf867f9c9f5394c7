// Stands in for arc4random, which the static libstdc++ calls and glibc has only since 2.36. With
// this, a program built on Debian 12 also starts on Ubuntu 22.04 and RHEL 9.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's name.
extern "C" uint32_t __wrap_arc4random() {
  uint32_t value = 0;
  // glibc's own cannot report a failure either, and ends the process.
  if (getentropy(&value, sizeof(value)) != 0)
    std::abort();
  return value;
}
