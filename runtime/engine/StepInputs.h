// Puts what a step reads on a device.
#pragma once

#include "runtime/engine/DeviceMemory.h"
#include "runtime/engine/StepOrder.h"

namespace ingot {

/// Sets every page-table entry to `absentPage`.
Status clearPageTables(driver::Device &device, const DeviceMemory &memory);

/// A copy to the device, from the host side of a buffer.
struct Upload {
  driver::DeviceAddress address = 0;
  std::span<const std::byte> bytes;
};

/// The most that one step makes.
inline constexpr size_t maxUploads = 1024;

/// Queues the order's copies of states, its inputs, and those page-table entries that it changes.
/// Of the uploads that it returns, those that every kernel depends on come first.
Result<std::vector<Upload>> copyInputs(driver::Device &device, const DecoderProgram &program,
                                       const DeviceMemory &memory, const StepOrder &order);

} // namespace ingot
