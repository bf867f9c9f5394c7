// Works out how much device memory a decoder needs, before any is allocated.
#pragma once

#include "runtime/decoder/Capacity.h"
#include "runtime/decoder/DecoderProgram.h"
#include "runtime/driver/DeviceInfo.h"
#include "support/Bytes.h"

namespace ingot {

/// How many of the capacity's snapshots there are beside pools of this size. They shrink too.
int64_t snapshotsBeside(const schema::DecoderT &decoder, const Capacity &capacity,
                        const std::vector<int64_t> &poolPages);

/// The size in bytes of each allocation.
struct MemoryPlan {
  /// What the sizes of the cache are for.
  CacheShape cache;
  /// Those of the model, in all.
  uint64_t weights = 0;
  uint64_t scratch = 0;
  uint64_t arrivals = 0;
  uint64_t tokenRows = 0;
  uint64_t sequenceStarts = 0;
  uint64_t outputRows = 0;
  uint64_t imageRows = 0;
  uint64_t logits = 0;
  std::vector<uint64_t> pageTables;
  std::vector<uint64_t> pools;
  uint64_t states = 0;
  /// Host memory for what a step takes from the GPU before this one, and hands to the next.
  uint64_t received = 0;
  uint64_t sent = 0;
  /// The sampler's buffers, and how many adjustments each draw has room for.
  uint64_t draws = 0;
  uint64_t adjustments = 0;
  uint64_t extras = 0;
  uint64_t masks = 0;
  uint64_t picks = 0;
  uint64_t scores = 0;
  uint64_t samplerScratch = 0;
  int64_t adjustmentsPerDraw = 0;
  /// For rounds, under the names of artifact/Rounds.h. The follower has a log and states of its
  /// own, and the drafter a state for each slot.
  uint64_t taps = 0;
  uint64_t log = 0;
  uint64_t kept = 0;
  uint64_t endTokens = 0;
  uint64_t followerLog = 0;
  uint64_t followerStates = 0;
  uint64_t drafterStates = 0;
  uint64_t remembered = 0;
  /// The image encoder's weights in all, and its buffers.
  uint64_t imageWeights = 0;
  uint64_t pixels = 0;
  uint64_t encodedImage = 0;
  uint64_t imageScratch = 0;

  uint64_t imageEncoderBytes() const { return imageWeights + pixels + encodedImage + imageScratch; }
  uint64_t allStates() const { return states + followerStates + drafterStates + remembered; }
  /// The pools, their page tables and the recurrent states.
  uint64_t cacheBytes() const;
  /// Scratch, inputs, logits and the sampler's buffers.
  uint64_t workingBytes() const;
  uint64_t totalBytes() const {
    return weights + imageEncoderBytes() + cacheBytes() + workingBytes();
  }
};

/// The plan for `capacity.poolPages`.
Result<MemoryPlan> planMemory(const DecoderProgram &whole, const Capacity &capacity);

/// The plan with the largest pools that fit in `budgetBytes`, or else with the least pools.
Result<MemoryPlan> planMemoryWithin(const DecoderProgram &program, const Capacity &capacity,
                                    uint64_t budgetBytes);

/// How much of a device's free memory a plan whose pools may shrink should take. `hostBytes` is the
/// host's available memory, if the device borrows it.
Result<uint64_t> planBudget(const DecoderProgram &program, const Capacity &capacity,
                            const driver::DeviceInfo &device, uint64_t freeBytes,
                            std::optional<uint64_t> hostBytes);

} // namespace ingot
