// How the simulator reports what it refuses.
#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <string>
#include <utility>

namespace ingot::sim {

enum class FailureKind {
  InvalidImage,   ///< A code object that no device could load.
  WrongProcessor, ///< A sound code object for another processor or feature setting.
  OutOfMemory,
  InvalidValue,   ///< A bad pointer, range or setting from the host.
  IllegalAddress, ///< A kernel reached outside an allocation.
  KernelFault,    ///< A kernel broke any other rule.
};

struct Failure {
  FailureKind kind;
  std::string message;
};

template <class T>
using Expected = tl::expected<T, Failure>;

template <class... Args>
[[nodiscard]] tl::unexpected<Failure> failure(FailureKind kind, fmt::format_string<Args...> format,
                                              Args &&...args) {
  return tl::unexpected(Failure{kind, fmt::format(format, std::forward<Args>(args)...)});
}

} // namespace ingot::sim
