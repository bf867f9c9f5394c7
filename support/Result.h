// The result type of everything that can fail outside an MLIR pass.
#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <string>
#include <utility>

namespace ingot {

/// A message for the user that names what is at fault.
struct Error {
  std::string message;
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;

template <class... Args>
[[nodiscard]] tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args &&...args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

} // namespace ingot

/// Returns the error of a failed Result from the enclosing function.
#define INGOT_TRY(expression)                                                                      \
  do {                                                                                             \
    if (auto &&ingotStatus = (expression); !ingotStatus)                                           \
      return tl::unexpected(std::move(ingotStatus.error()));                                       \
  } while (false)

/// `INGOT_ASSIGN(auto file, open(path))` assigns the value or returns the error.
#define INGOT_ASSIGN(target, expression)                                                           \
  INGOT_ASSIGN_THROUGH(INGOT_JOIN(ingotResult, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define INGOT_ASSIGN_THROUGH(result, target, expression)                                           \
  auto result = (expression);                                                                      \
  if (!result)                                                                                     \
    return tl::unexpected(std::move(result.error()));                                              \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)

#define INGOT_JOIN(left, right) INGOT_JOIN_EXPANDED(left, right)
#define INGOT_JOIN_EXPANDED(left, right) left##right
