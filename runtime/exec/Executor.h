// Runs the entry points of an artifact on one device. It knows nothing of what they compute.
#pragma once

#include "runtime/driver/Communicator.h"
#include "runtime/exec/Call.h"
#include "runtime/exec/LoadedKernels.h"

namespace ingot::exec {

/// One thread at a time may use it.
class Executor {
public:
  /// Is told how many of a call's launches are queued: before the first, and after each.
  using Observer = std::function<Status(size_t)>;

  /// A wait for other GPUs ends once `*giveUp` is set. It and `device` must outlive the executor.
  explicit Executor(driver::Device &device, const std::atomic<bool> *giveUp = nullptr)
      : gpu(&device), giveUp(giveUp) {}

  /// Loading has three parts, so that a caller can allocate all its memory before any is filled.
  /// The entry points are of `target`, which is in `artifact`; that must outlive the executor.
  Status loadKernels(artifact::Reader &artifact, const schema::TargetT &target,
                     const EntryPoints &entries);
  driver::Allocation<void> allocateWeights();
  Status uploadWeights();
  /// In place of that: only the tables of integers, from which kernels may compute addresses.
  Status uploadIndices();

  /// Before loading: the weights are to be those that `other` holds on this device, for another
  /// build of the same model. None is then allocated or uploaded. `other` may be null.
  void borrowWeights(const Executor *other) { lender = other; }
  /// What that saves, once the kernels are loaded.
  uint64_t borrowedBytes() const { return lender ? weightBytes(reader->header(), loaded) : 0; }

  /// The entry point is one of those, and the weights are allocated.
  Result<Binding> bind(const schema::EntryPointT &entry, const Buffers &buffers) const {
    return Binding::make(*target, entry, weightBuffers, buffers);
  }

  /// Queues a call, and does not wait.
  Status enqueue(Call &call, const Observer &observer = {});
  /// Waits for the latest call of a plain graph. If a kernel found fault with the inputs, says why.
  Result<std::optional<std::string>> readFault(const Call &call);

  /// Waits for the work queued so far.
  Status wait();
  /// Waits only for the work before the event.
  Status waitFor(const driver::Event &event);
  /// These two come after the work queued so far, and wait. The host's memory need not be pinned.
  Status upload(driver::DeviceAddress destination, std::span<const std::byte> source);
  Status download(driver::DeviceAddress source, std::span<std::byte> destination);

  driver::Device &device() const { return *gpu; }
  /// By the weight's position in the artifact; empty for one that no entry point reads.
  std::span<const driver::DeviceBuffer> weights() const { return weightBuffers; }

  /// Must be set, with `giveUp`, where there are collectives. Graphs must not outlive it.
  std::unique_ptr<driver::Communicator> communicator;

private:
  Status enqueue(Launch &launch);
  driver::Allocation<driver::DeviceBuffer> lend(const schema::WeightT &weight) const;

  driver::Device *gpu;
  const std::atomic<bool> *giveUp;
  const Executor *lender = nullptr;
  artifact::Reader *reader = nullptr;
  const schema::TargetT *target = nullptr;
  EntryPoints loaded;
  LoadedKernels kernels;
  /// Each is an allocation of its own, so that the simulator catches a read past its end.
  std::vector<driver::DeviceBuffer> weightBuffers;
  /// Taken once, since to allocate while another GPU is in a collective can deadlock.
  driver::PinnedBuffer staging;
  /// Kept for its memory.
  std::vector<void *> pointers;
};

} // namespace ingot::exec
