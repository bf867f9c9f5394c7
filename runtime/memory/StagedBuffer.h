// A device buffer and the host memory that it is copied from or to.
#pragma once

#include "runtime/driver/Device.h"

namespace ingot {

struct StagedBuffer {
  driver::DeviceBuffer device;
  driver::PinnedBuffer host;

  template <class T>
  std::span<T> hostAs() const {
    return {reinterpret_cast<T *>(host.bytes().data()), host.size / sizeof(T)};
  }
};

} // namespace ingot
