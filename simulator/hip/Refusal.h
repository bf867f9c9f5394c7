// HIP's error codes, and how a call reports one with its reason.
#pragma once

#include "simulator/Failure.h"

#include <string>

#define INGOT_SIM_HIP_ERRORS(CODE)                                                                 \
  CODE(InvalidValue, 1)                                                                            \
  CODE(OutOfMemory, 2)                                                                             \
  CODE(NotInitialized, 3)                                                                          \
  CODE(InvalidConfiguration, 9)                                                                    \
  CODE(InvalidMemcpyDirection, 21)                                                                 \
  CODE(NoDevice, 100)                                                                              \
  CODE(InvalidDevice, 101)                                                                         \
  CODE(InvalidImage, 200)                                                                          \
  CODE(NoBinaryForGpu, 209)                                                                        \
  CODE(InvalidHandle, 400)                                                                         \
  CODE(IllegalState, 401)                                                                          \
  CODE(NotFound, 500)                                                                              \
  CODE(NotReady, 600)                                                                              \
  CODE(IllegalAddress, 700)                                                                        \
  CODE(PeerAccessAlreadyEnabled, 704)                                                              \
  CODE(LaunchFailure, 719)                                                                         \
  CODE(StreamCaptureUnsupported, 900)                                                              \
  CODE(StreamCaptureInvalidated, 901)                                                              \
  CODE(StreamCaptureMerge, 902)                                                                    \
  CODE(StreamCaptureUnmatched, 903)                                                                \
  CODE(StreamCaptureUnjoined, 904)                                                                 \
  CODE(StreamCaptureIsolation, 905)                                                                \
  CODE(StreamCaptureImplicit, 906)                                                                 \
  CODE(CapturedEvent, 907)                                                                         \
  CODE(StreamCaptureWrongThread, 908)

namespace ingot::sim::hip {

enum class Code {
#define INGOT_SIM_ENUMERATOR(name, value) name = (value),
  INGOT_SIM_HIP_ERRORS(INGOT_SIM_ENUMERATOR)
#undef INGOT_SIM_ENUMERATOR
  // Only CUDA's calls give these.
  InvalidContext = 201,
  InvalidPtx = 218,
  ContextIsDestroyed = 709,
};

struct Refusal {
  Code code;
  std::string reason;
  /// With NotReady: waiting longer will not help.
  bool stuck = false;
};

template <class T>
using Answer = tl::expected<T, Refusal>;
using Outcome = Answer<void>;

template <class... Args>
[[nodiscard]] tl::unexpected<Refusal> refuse(Code code, fmt::format_string<Args...> format,
                                             Args &&...args) {
  return tl::unexpected(Refusal{code, fmt::format(format, std::forward<Args>(args)...)});
}

/// The executor's failure, under the code that HIP would give.
[[nodiscard]] tl::unexpected<Refusal> refuse(const Failure &failure);

template <class T>
Outcome requireNonNull(T *pointer, const char *what) {
  if (!pointer)
    return refuse(Code::InvalidValue, "{} is null", what);
  return {};
}

/// Such as "hipErrorInvalidValue".
const char *errorName(int code);

} // namespace ingot::sim::hip

/// Returns a refusal from the enclosing function.
#define INGOT_SIM_CHECK(expression)                                                                \
  do {                                                                                             \
    if (auto &&checked = (expression); !checked)                                                   \
      return tl::unexpected(checked.error());                                                      \
  } while (false)

/// Declares `name` with the value of an Answer, or returns its refusal.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define INGOT_SIM_GET(name, expression)                                                            \
  auto name##Answer = (expression);                                                                \
  if (!name##Answer)                                                                               \
    return tl::unexpected(name##Answer.error());                                                   \
  auto &name = *name##Answer
// NOLINTEND(bugprone-macro-parentheses)
