// Turns an entry point, its buffers and its dimensions into checked grids and argument values.
#pragma once

#include "runtime/driver/Device.h"
#include "runtime/exec/EntryPoint.h"

namespace ingot::exec {

/// Device memory that another owns.
struct Region {
  Region() = default;
  Region(const driver::DeviceBuffer &buffer) : address(buffer.address()), size(buffer.size) {}

  /// Leaves out its first bytes.
  void skip(uint64_t bytes) {
    address += bytes;
    size -= std::min(size, bytes);
  }

  driver::DeviceAddress address = 0;
  uint64_t size = 0;
};

/// What a caller has for an entry point. It may have more than that takes.
struct Buffers {
  std::map<std::string, Region, std::less<>> inputs;
  std::map<std::string, Region, std::less<>> outputs;
  Region scratch;
  /// Pinned host memory for what a call takes from the GPU before this one, and hands to the next.
  std::span<std::byte> received;
  std::span<std::byte> sent;
};

struct Launch {
  const schema::LaunchT *source = nullptr;
  /// Null for a transfer.
  const schema::KernelT *kernel = nullptr;
  /// The grid is empty or there are no bytes, so nothing is done.
  bool skipped = false;
  driver::LaunchShape shape;
  /// An address, or an int32 in the low half.
  std::vector<uint64_t> arguments;
  uint64_t transferBytes = 0;
  /// The host's side of a `Send` or a `Receive`.
  std::span<std::byte> handover;

  bool runsKernel() const { return kernel && !skipped; }
};

/// An entry point at fixed sizes and addresses. It may be run any number of times.
struct Call {
  const schema::EntryPointT *entry = nullptr;
  const schema::VariantT *variant = nullptr;
  Dimensions dimensions;
  /// One for each of the variant's.
  std::vector<Launch> launches;
  driver::DeviceAddress scratch = 0;
  /// What the call leaves for the next GPU.
  std::span<const std::byte> sent;
};

/// An entry point whose buffers have been looked up by name.
class Binding {
public:
  /// `target`, `weights` and the memory of `buffers` must outlive the binding and its calls.
  static Result<Binding> make(const schema::TargetT &target, const schema::EntryPointT &entry,
                              std::span<const driver::DeviceBuffer> weights,
                              const Buffers &buffers);

  /// Fails on a buffer that is too small, a launch that no GPU accepts, or a pointer outside its
  /// buffer. Without a `variant`, it takes the first that fits.
  Result<Call> prepare(Dimensions dimensions, const schema::VariantT *variant = nullptr) const;

  /// The address that a pointer argument stands for, if `bytes` bytes from there are in its buffer.
  Result<driver::DeviceAddress> locate(const schema::ArgumentT &argument,
                                       const Dimensions &dimensions, uint64_t bytes = 0) const;

private:
  Status checkSizes(const schema::VariantT &variant, const Dimensions &dimensions) const;
  Result<uint64_t> resolve(const schema::ArgumentT &argument, const Dimensions &dimensions) const;
  Status prepareKernel(Launch &launch, const Dimensions &dimensions) const;
  Status prepareTransfer(Launch &launch, const Dimensions &dimensions) const;

  const schema::TargetT *target = nullptr;
  const schema::EntryPointT *entry = nullptr;
  std::span<const driver::DeviceBuffer> weights;
  /// In the entry point's order.
  std::vector<Region> inputs;
  std::vector<Region> outputs;
  Region scratch;
  std::span<std::byte> received;
  std::span<std::byte> sent;
};

} // namespace ingot::exec
