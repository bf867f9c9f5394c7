// Finds out whether a replayed graph has read the inputs that were sent for it.
//
// On ROCm 7.2, kernels in a graph have been seen to read what a buffer held at the capture
// (ROCm/hip 3887), or one buffer as the step before left it (ROCm/hip 3902). The kernels that check
// for this are the runtime's own, so they serve every artifact.
#pragma once

#include "runtime/driver/Communicator.h"
#include "runtime/engine/StepInputs.h"
#include "runtime/engine/StepPlan.h"

namespace ingot {

class ReplayCheck {
public:
  /// The names of its kernels begin so.
  static constexpr std::string_view kernelPrefix = "ingot_replay_";

  /// For an AMD GPU. With `peers`, the check also learns how each replay went on the other ranks.
  /// They and the device must outlive it.
  static Result<ReplayCheck> load(driver::Device &device, const DecoderProgram &program,
                                  driver::Communicator *peers);

  /// During a capture, puts a check before and after what `enqueue` queues.
  Status surround(const DecoderProgram &program, const DeviceMemory &memory, const StepPlan &plan,
                  const std::function<Status()> &enqueue);

  /// One is queued before each replay, and the other after it. Neither waits.
  Status sendStamp(std::span<const Upload> uploads);
  Status fetchReceipts();

  /// Valid once the stream has been waited for.
  bool wasStale() const;

private:
  driver::Device *gpu = nullptr;
  driver::Communicator *peers = nullptr;
  driver::Module code;
  driver::Function begin;
  driver::Function pad;
  driver::Function end;
  StagedBuffer stamp;
  /// One for each rank, or without peers only this one's.
  StagedBuffer receipts;
  size_t rank = 0;
  uint32_t replays = 0;
};

} // namespace ingot
