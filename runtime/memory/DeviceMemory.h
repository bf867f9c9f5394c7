// Allocates everything that a decoder needs on its device, or says why it does not fit.
#pragma once

#include "runtime/exec/Executor.h"
#include "runtime/memory/MemoryPlan.h"
#include "runtime/memory/StagedBuffer.h"

namespace ingot {

struct DeviceMemory {
  /// Has the executor allocate the weights too. Nothing is written to any buffer.
  static Result<DeviceMemory> allocate(exec::Executor &executor, const DecoderProgram &program,
                                       const Capacity &capacity);

  /// The buffers under the names that each entry point has for them.
  exec::Buffers forModel() const;
  exec::Buffers forSampler() const;
  exec::Buffers forFollower() const;
  /// These two start at one of the step's rows.
  exec::Buffers forDrafter(int64_t firstRow) const;
  exec::Buffers forDraftSampler(int64_t firstRow) const;
  exec::Buffers forImageEncoder(const schema::EntryPointT &encoder) const;

  MemoryPlan plan;
  driver::DeviceBuffer scratch;
  driver::DeviceBuffer arrivals;
  StagedBuffer tokenRows;
  StagedBuffer sequenceStarts;
  StagedBuffer outputRows;
  driver::DeviceBuffer imageRows;
  StagedBuffer logits;
  std::vector<StagedBuffer> pageTables;
  std::vector<driver::DeviceBuffer> pools;
  /// The recurrent state of each slot, then of each snapshot.
  driver::DeviceBuffer states;
  driver::PinnedBuffer received;
  driver::PinnedBuffer sent;

  StagedBuffer draws;
  StagedBuffer adjustments;
  StagedBuffer extras;
  StagedBuffer masks;
  StagedBuffer picks;
  StagedBuffer scores;
  driver::DeviceBuffer samplerScratch;

  driver::DeviceBuffer taps;
  driver::DeviceBuffer log;
  driver::DeviceBuffer kept;
  StagedBuffer endTokens;
  driver::DeviceBuffer followerLog;
  driver::DeviceBuffer followerStates;
  driver::DeviceBuffer drafterStates;
  driver::DeviceBuffer remembered;

  driver::DeviceBuffer pixels;
  driver::DeviceBuffer encodedImage;
  driver::DeviceBuffer imageScratch;
};

} // namespace ingot
