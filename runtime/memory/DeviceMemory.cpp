#include "runtime/memory/DeviceMemory.h"

#include "artifact/Batch.h"
#include "artifact/Rounds.h"
#include "artifact/Sampling.h"
#include "runtime/memory/HostMemory.h"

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
  memory.scratch = allocator.plain(plan.scratch);
  memory.arrivals = allocator.plain(plan.arrivals);
  memory.tokenRows = allocator.staged(plan.tokenRows);
  memory.sequenceStarts = allocator.staged(plan.sequenceStarts);
  memory.outputRows = allocator.staged(plan.outputRows);
  memory.imageRows = allocator.plain(plan.imageRows);
  memory.logits = allocator.staged(plan.logits);
  memory.draws = allocator.staged(plan.draws);
  memory.adjustments = allocator.staged(plan.adjustments);
  memory.extras = allocator.staged(plan.extras);
  memory.masks = allocator.staged(plan.masks);
  memory.picks = allocator.staged(plan.picks);
  memory.scores = allocator.staged(plan.scores);
  memory.samplerScratch = allocator.plain(plan.samplerScratch);
  memory.taps = allocator.plain(plan.taps);
  memory.log = allocator.plain(plan.log);
  memory.kept = allocator.plain(plan.kept);
  memory.endTokens = allocator.staged(plan.endTokens);
  memory.followerLog = allocator.plain(plan.followerLog);
  memory.followerStates = allocator.plain(plan.followerStates);
  memory.drafterStates = allocator.plain(plan.drafterStates);
  memory.remembered = allocator.plain(plan.remembered);
  memory.pixels = allocator.plain(plan.pixels);
  memory.encodedImage = allocator.plain(plan.encodedImage);
  memory.imageScratch = allocator.plain(plan.imageScratch);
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
      "let be cut, is always one step){}{}",
      device.label(), formatBytes(plan.totalBytes()), formatBytes(freeBytes), failure,
      formatBytes(plan.weights + plan.imageEncoderBytes()), formatBytes(plan.cacheBytes()),
      formatBytes(plan.workingBytes()), capacity.tokens,
      capacity.roundTokens > 0 ? "\nEach is smaller with --spec-type none." : "",
      device.simulated ? "\nINGOT_SIM_MEMORY sets the simulator's memory in MiB." : "");
}

} // namespace

Result<DeviceMemory> DeviceMemory::allocate(exec::Executor &executor, const DecoderProgram &program,
                                            const Capacity &capacity) {
  driver::Device &device = executor.device();
  INGOT_ASSIGN(uint64_t freeBytes, device.freeMemoryBytes());
  freeBytes += executor.borrowedBytes();
  const driver::DeviceInfo &info = device.info();
  bool borrows = info.integrated && !isCarveOut(info.memoryBytes);
  INGOT_ASSIGN(uint64_t budget, planBudget(program, capacity, info, freeBytes,
                                           borrows ? availableHostBytes() : std::nullopt));
  INGOT_ASSIGN(MemoryPlan plan, planMemoryWithin(program, capacity, budget));
  if (plan.totalBytes() > freeBytes)
    return refuse(device.info(), plan, capacity, freeBytes, "");

  // An integrated GPU can refuse memory that it reports as free.
  auto explain = [&](const driver::AllocationError &error) {
    return error.outOfMemory ? refuse(info, plan, capacity, freeBytes,
                                      ", but an allocation failed: " + error.message)
                             : fail("{}", error.message);
  };
  if (driver::Allocation<void> weights = executor.allocateWeights(); !weights)
    return explain(weights.error());
  while (true) {
    driver::Allocation<DeviceMemory> memory = allocateAll(device, plan);
    if (memory)
      return std::move(*memory);
    budget = plan.totalBytes() - (plan.cacheBytes() + 1) / 2;
    INGOT_ASSIGN(MemoryPlan smaller, planMemoryWithin(program, capacity, budget));
    if (!memory.error().outOfMemory || smaller.cache.poolPages == plan.cache.poolPages)
      return explain(memory.error());
    plan = std::move(smaller);
  }
}

exec::Buffers DeviceMemory::forModel() const {
  exec::Buffers buffers{.scratch = scratch, .received = received.bytes(), .sent = sent.bytes()};
  buffers.inputs.emplace(batch::tokenRows, tokenRows.device);
  buffers.inputs.emplace(batch::sequenceStarts, sequenceStarts.device);
  buffers.inputs.emplace(batch::outputRows, outputRows.device);
  buffers.inputs.emplace(batch::imageRows, imageRows);
  buffers.inputs.emplace(batch::arrivals, arrivals);
  buffers.inputs.emplace(batch::state, states);
  buffers.inputs.emplace(rounds::taps, taps);
  buffers.inputs.emplace(rounds::log, log);
  buffers.inputs.emplace(rounds::kept, kept);
  buffers.inputs.emplace(rounds::remembered, remembered);
  for (size_t group = 0; group < pools.size(); ++group) {
    buffers.inputs.emplace(nameInGroup(batch::poolPrefix, group), pools[group]);
    buffers.inputs.emplace(nameInGroup(batch::pageTablePrefix, group), pageTables[group].device);
  }
  buffers.outputs.emplace(batch::logits, logits.device);
  return buffers;
}

exec::Buffers DeviceMemory::forSampler() const {
  exec::Buffers buffers{.scratch = samplerScratch};
  buffers.inputs.emplace(batch::logits, logits.device);
  buffers.inputs.emplace(sampling::drawList, draws.device);
  buffers.inputs.emplace(sampling::adjustments, adjustments.device);
  buffers.inputs.emplace(sampling::extras, extras.device);
  buffers.inputs.emplace(sampling::masks, masks.device);
  buffers.outputs.emplace(sampling::picks, picks.device);
  buffers.outputs.emplace(sampling::scores, scores.device);
  return buffers;
}

exec::Buffers DeviceMemory::forFollower() const {
  exec::Buffers buffers = forModel();
  buffers.inputs.find(batch::state)->second = followerStates;
  buffers.inputs.find(rounds::log)->second = followerLog;
  return buffers;
}

exec::Buffers DeviceMemory::forDrafter(int64_t firstRow) const {
  exec::Buffers buffers = forFollower();
  buffers.inputs.find(batch::state)->second = drafterStates;
  buffers.inputs.find(batch::tokenRows)->second.skip(firstRow * sizeof(batch::TokenRow));
  return buffers;
}

exec::Buffers DeviceMemory::forDraftSampler(int64_t firstRow) const {
  exec::Buffers buffers = forSampler();
  buffers.inputs.find(sampling::drawList)->second.skip(firstRow * sizeof(sampling::Draw));
  buffers.inputs.find(sampling::extras)->second.skip(firstRow * sizeof(sampling::Extras));
  buffers.outputs.find(sampling::picks)->second.skip(firstRow * sizeof(sampling::Pick));
  return buffers;
}

exec::Buffers DeviceMemory::forImageEncoder(const schema::EntryPointT &encoder) const {
  exec::Buffers buffers{.scratch = imageScratch};
  buffers.inputs.emplace(encoder.inputs[0]->name, pixels);
  buffers.outputs.emplace(encoder.outputs[0]->name, encodedImage);
  return buffers;
}

} // namespace ingot
