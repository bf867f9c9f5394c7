// Finds out whether a replayed graph has read the inputs that were sent for it.
//
// On ROCm 7.2, kernels in a graph have been seen to read what a buffer held at the capture
// (ROCm/hip 3887), or one buffer as the step before left it (ROCm/hip 3902). The kernels that check
// for this are the runtime's own, so they serve every artifact.
#pragma once

#include "runtime/driver/Communicator.h"
#include "runtime/memory/StagedBuffer.h"
#include "runtime/replay/ReplayStamp.h"

namespace ingot {

/// A copy to the device, from the host side of a buffer.
struct Upload {
  driver::DeviceAddress address = 0;
  std::span<const std::byte> bytes;
  /// The device has these bytes from an earlier step, so they are checked and not copied.
  bool isRepeated = false;
};

/// The most that one step makes.
inline constexpr size_t maxUploads = 1024;

class ReplayCheck {
public:
  /// The names of its kernels begin so.
  static constexpr std::string_view kernelPrefix = "ingot_replay_";

  /// With a communicator, the check also learns how each replay went on the other ranks.
  struct Peers {
    driver::Communicator *communicator = nullptr;
    size_t rank = 0;
    size_t ranks = 1;
  };

  /// For an AMD GPU. It and the communicator must outlive the check.
  static Result<ReplayCheck> load(driver::Device &device, const Peers &peers);

  /// The first and the last work of a graph. A stale replay's `indices` are turned into padding.
  Status enqueueFirst(replay::Indices indices);
  Status enqueueLast() { return enqueueComparison(end); }

  /// One is queued before each replay, and the other after it. Neither waits.
  Status sendStamp(std::span<const Upload> uploads);
  Status fetchReceipts();

  driver::DeviceAddress stampAddress() const { return stamp.device.address(); }

  /// Valid once those receipts have been waited for.
  bool wasStale() const;

private:
  Status enqueueComparison(const driver::Function &kernel);
  driver::DeviceAddress ownReceipt() const;

  driver::Device *gpu = nullptr;
  Peers peers;
  driver::Module code;
  driver::Function begin;
  driver::Function pad;
  driver::Function end;
  StagedBuffer stamp;
  /// One for each rank, or without peers only this one's.
  StagedBuffer receipts;
  uint32_t replays = 0;
  /// The replay that the receipts are for.
  uint32_t fetched = 0;
};

} // namespace ingot
