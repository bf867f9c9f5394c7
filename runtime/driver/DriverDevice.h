// The rules that a Device keeps whatever its vendor.
#pragma once

#include "runtime/driver/SimulatorApi.h"

#include <optional>

namespace ingot::driver {

class DriverDevice : public Device {
public:
  const DeviceInfo &info() const final { return deviceInfo; }
  Status enableCounters() final;
  Result<std::vector<LaunchCounters>> takeCounters() final;

protected:
  DriverDevice(DeviceInfo info, SimulatorApi simulator)
      : deviceInfo(std::move(info)), simulator(std::move(simulator)) {}

  /// Makes this the calling thread's device. Both vendors keep that choice for each thread.
  virtual Status makeCurrent() = 0;

  /// Wraps `object`. A destructor cannot report, so a failure of `release` is kept for
  /// checkReleases().
  Handle own(void *object, std::function<Status(void *)> release);
  Status checkReleases();

  /// What may be allocated of the memory that the driver reports as free.
  std::uint64_t usableBytes(std::uint64_t reportedFreeBytes) const;

  /// Refuses a launch that some driver version would let pass and then run wrongly.
  static Status checkShape(const Function &function, const LaunchShape &shape);

  static tl::unexpected<AllocationError> allocationFailure(Error error, bool outOfMemory);

private:
  DeviceInfo deviceInfo;
  SimulatorApi simulator;
  std::optional<Error> releaseFailure;
};

} // namespace ingot::driver
