#include "runtime/engine/DeviceMemory.h"

#include "runtime/engine/HostMemory.h"

#include <algorithm>

namespace ingot {

namespace {

/// Allocates until the first failure, and keeps that.
struct Allocator {
  driver::Device &device;
  std::optional<driver::AllocationError> failure;

  template <class Buffer>
  Buffer take(driver::Allocation<Buffer> allocation) {
    if (allocation)
      return std::move(*allocation);
    failure = allocation.error();
    return {};
  }

  driver::DeviceBuffer plain(uint64_t bytes) {
    return failure || bytes == 0 ? driver::DeviceBuffer() : take(device.allocate(bytes));
  }

  driver::PinnedBuffer pinned(uint64_t bytes) {
    return failure || bytes == 0 ? driver::PinnedBuffer() : take(device.allocatePinned(bytes));
  }

  StagedBuffer staged(uint64_t bytes) { return {plain(bytes), pinned(bytes)}; }
};

driver::Allocation<DeviceMemory> allocateAll(driver::Device &device, const MemoryPlan &plan) {
  Allocator allocator{device};
  DeviceMemory memory{.plan = plan};
  for (uint64_t bytes : plan.weights)
    memory.weights.push_back(allocator.plain(bytes));
  memory.scratch = allocator.plain(plan.scratch);
  for (uint64_t bytes : plan.inputs)
    memory.inputs.push_back(allocator.staged(bytes));
  memory.logits = allocator.staged(plan.logits);
  memory.draws = allocator.staged(plan.draws);
  memory.adjustments = allocator.staged(plan.adjustments);
  memory.picks = allocator.staged(plan.picks);
  memory.samplerScratch = allocator.plain(plan.samplerScratch);
  for (uint64_t bytes : plan.pageTables)
    memory.pageTables.push_back(allocator.staged(bytes));
  memory.received = allocator.pinned(plan.received);
  memory.sent = allocator.pinned(plan.sent);
  memory.states = allocator.plain(plan.states);
  for (uint64_t bytes : plan.pools)
    memory.pools.push_back(allocator.plain(bytes));
  if (allocator.failure)
    return tl::unexpected(*allocator.failure);
  return memory;
}

tl::unexpected<Error> refuse(const driver::DeviceInfo &device, const MemoryPlan &plan,
                             const Capacity &capacity, uint64_t freeBytes,
                             std::string_view failure) {
  return fail(
      "the model does not fit in the memory of {}: it needs {}, and {} is free{}\n"
      "  weights    {:>10}  compile with --quantize q8_0 or q4_0, from a smaller quantization, or "
      "for more GPUs\n"
      "  KV cache   {:>10}  lower -n or --kv-tokens, or compile with -ctk q8_0 -ctv q8_0 or a "
      "smaller -c\n"
      "  one step   {:>10}  has {} token(s); lower -ub (a span, or a prompt that the mask does not "
      "let be cut, is always one step){}",
      device.label(), formatBytes(plan.totalBytes()), formatBytes(freeBytes), failure,
      formatBytes(plan.weightBytes()), formatBytes(plan.cacheBytes()),
      formatBytes(plan.workingBytes()), capacity.tokens,
      device.simulated ? "\nINGOT_SIM_MEMORY sets the simulator's memory in MiB." : "");
}

} // namespace

Result<DeviceMemory> DeviceMemory::allocate(driver::Device &device, const DecoderProgram &program,
                                            const Capacity &capacity) {
  INGOT_ASSIGN(uint64_t freeBytes, device.freeMemoryBytes());
  const driver::DeviceInfo &info = device.info();
  bool borrows = info.integrated && !isCarveOut(info.memoryBytes);
  INGOT_ASSIGN(uint64_t budget, planBudget(program, capacity, info, freeBytes,
                                           borrows ? availableHostBytes() : std::nullopt));
  INGOT_ASSIGN(MemoryPlan plan, planMemoryWithin(program, capacity, budget));
  if (plan.totalBytes() > freeBytes)
    return refuse(device.info(), plan, capacity, freeBytes, "");

  // An integrated GPU can refuse memory that it reports as free.
  while (true) {
    driver::Allocation<DeviceMemory> memory = allocateAll(device, plan);
    if (memory)
      return std::move(*memory);
    if (!memory.error().outOfMemory)
      return fail("{}", memory.error().message);
    budget = plan.totalBytes() - (plan.cacheBytes() + 1) / 2;
    INGOT_ASSIGN(MemoryPlan smaller, planMemoryWithin(program, capacity, budget));
    if (smaller.poolPages == plan.poolPages)
      return refuse(device.info(), plan, capacity, freeBytes,
                    ", but an allocation failed: " + memory.error().message);
    plan = std::move(smaller);
  }
}

} // namespace ingot
