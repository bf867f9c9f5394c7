// Stops a kernel. This is the executor's one exception: a result for each instruction would cost
// more than most instructions do. `dispatch` catches it and returns a Failure.
#pragma once

#include "simulator/Failure.h"

namespace ingot::sim {

[[noreturn]] void raiseFault(FailureKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, const Args &...args) {
  raiseFault(FailureKind::KernelFault, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void addressFault(fmt::format_string<Args...> format, const Args &...args) {
  raiseFault(FailureKind::IllegalAddress, format, fmt::make_format_args(args...));
}

} // namespace ingot::sim
