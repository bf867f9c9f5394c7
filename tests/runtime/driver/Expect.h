// Unwraps the driver's results in tests.
#pragma once

#include "runtime/driver/DeviceChoice.h"

#include <stdexcept>

namespace ingot::test {

/// The value. An error ends the test with its message.
template <class T, class E>
T must(tl::expected<T, E> result) {
  if (!result)
    throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>)
    return std::move(*result);
}

template <class T, class E>
std::string errorOf(const tl::expected<T, E> &result) {
  return result ? "no error" : result.error().message;
}

inline std::unique_ptr<driver::Device> open(const char *request,
                                            const std::vector<std::string> &targets) {
  return must(driver::openDevice(must(driver::parseDeviceRequest(request)), targets)).device;
}

} // namespace ingot::test
