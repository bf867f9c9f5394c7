// Works out how much device memory a decoder needs, before any is allocated.
#pragma once

#include "runtime/driver/DeviceInfo.h"
#include "runtime/engine/DecoderProgram.h"
#include "support/Bytes.h"

namespace ingot {

/// The most that any one step will ask of an engine.
struct Capacity {
  int64_t tokens = 1;
  /// Also the number of slots in each page table.
  int64_t sequences = 1;
  /// Rows of logits.
  int64_t outputs = 1;
  /// The pages wanted in each cache group's pool.
  std::vector<int64_t> poolPages;
  /// How far the pools may shrink when memory is short. Empty if they may not.
  std::vector<int64_t> leastPoolPages;
  /// Copies of a recurrent state that the prefix cache may keep.
  int64_t snapshots = 0;
};

/// How many of the capacity's snapshots there are beside pools of this size. They shrink too.
int64_t snapshotsBeside(const schema::DecoderT &decoder, const Capacity &capacity,
                        const std::vector<int64_t> &poolPages);

/// The size in bytes of each allocation.
struct MemoryPlan {
  /// 0 for a weight that the decoder does not read.
  std::vector<uint64_t> weights;
  uint64_t scratch = 0;
  std::vector<uint64_t> inputs;
  uint64_t logits = 0;
  std::vector<uint64_t> pageTables;
  std::vector<uint64_t> pools;
  std::vector<int64_t> poolPages;
  uint64_t states = 0;
  /// Host memory for what a step takes from the GPU before this one, and hands to the next.
  uint64_t received = 0;
  uint64_t sent = 0;
  /// The sampler's buffers, and how many adjustments each draw has room for.
  uint64_t draws = 0;
  uint64_t adjustments = 0;
  uint64_t picks = 0;
  uint64_t samplerScratch = 0;
  int64_t adjustmentsPerDraw = 0;

  uint64_t weightBytes() const;
  /// The pools, their page tables and the recurrent states.
  uint64_t cacheBytes() const;
  /// Scratch, inputs, logits and the sampler's buffers.
  uint64_t workingBytes() const;
  uint64_t totalBytes() const { return weightBytes() + cacheBytes() + workingBytes(); }
};

/// The plan for `capacity.poolPages`.
Result<MemoryPlan> planMemory(const DecoderProgram &program, const Capacity &capacity);

/// The plan with the largest pools that fit in `budgetBytes`, or else with the least pools.
Result<MemoryPlan> planMemoryWithin(const DecoderProgram &program, const Capacity &capacity,
                                    uint64_t budgetBytes);

/// How much of a device's free memory a plan whose pools may shrink should take. `hostBytes` is the
/// host's available memory, if the device borrows it.
Result<uint64_t> planBudget(const DecoderProgram &program, const Capacity &capacity,
                            const driver::DeviceInfo &device, uint64_t freeBytes,
                            std::optional<uint64_t> hostBytes);

} // namespace ingot
