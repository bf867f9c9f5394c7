// The rules that a Device keeps whatever its vendor.
#include "runtime/driver/DriverDevice.h"

#include <algorithm>
#include <limits>

namespace ingot::driver {

Status DriverDevice::enableCounters() {
  INGOT_ASSIGN(void *stream, enterStream());
  return simulator.countLaunches(stream);
}

Result<std::vector<LaunchCounters>> DriverDevice::takeCounters() {
  INGOT_TRY(synchronize());
  INGOT_ASSIGN(void *stream, enterStream());
  return simulator.takeCounters(stream);
}

Handle DriverDevice::own(void *object, std::function<Status(void *)> release) {
  auto deleter = [this, release = std::move(release)](void *owned) {
    Status status = makeCurrent();
    if (status)
      status = release(owned);
    if (!status && !releaseFailure)
      releaseFailure = std::move(status.error());
  };
  return {object, std::move(deleter)};
}

Status DriverDevice::checkReleases() {
  if (std::optional<Error> failure = std::exchange(releaseFailure, std::nullopt))
    return tl::unexpected(std::move(*failure));
  return {};
}

std::uint64_t DriverDevice::usableBytes(std::uint64_t reportedFreeBytes) const {
  if (!deviceInfo.integrated)
    return reportedFreeBytes;
  // The pool may be the host's own RAM, so some is left to it. The host's free memory is no
  // bound, because the pool may also be a firmware carve-out that the host does not count.
  constexpr std::uint64_t mostLeftToHost = std::uint64_t(4) << 30;
  return reportedFreeBytes - std::min(reportedFreeBytes / 8, mostLeftToHost);
}

Status DriverDevice::checkShape(const Function &function, const LaunchShape &shape) {
  auto [x, y, z] = shape.grid;
  // HIP multiplies the grid by the workgroup size in 32 bits.
  bool wraps = std::uint64_t(x) * shape.threads > std::numeric_limits<std::uint32_t>::max();
  if (x == 0 || y == 0 || z == 0 || y > maxGridHeight || z > maxGridHeight || wraps)
    return fail("cannot launch kernel {} on {} x {} x {} workgroups of {} threads; expected at "
                "least 1 each way, at most {} in y and z, and under 2^32 threads in x",
                function.name, x, y, z, shape.threads, maxGridHeight);
  return {};
}

tl::unexpected<AllocationError> DriverDevice::allocationFailure(Error error, bool outOfMemory) {
  return tl::unexpected(AllocationError{std::move(error), outOfMemory});
}

} // namespace ingot::driver
