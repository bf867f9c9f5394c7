// Runs one GPU's share of a decoder's steps.
#pragma once

#include "runtime/engine/ReplayCheck.h"
#include "runtime/loading/LoadedKernels.h"

namespace ingot {

/// Called before a GPU's first launch and after each, with the number of launches done.
using LaunchObserver = std::function<Status(const StepPlan &, size_t)>;

/// An engine without its weights serves only to count what its kernels do.
enum class WeightData { Upload, LeaveOut };

class RankEngine {
public:
  /// A wait for other GPUs ends once `giveUp` is set. It and `device` must outlive the engine.
  RankEngine(driver::Device &device, DecoderProgram program, const std::atomic<bool> &giveUp)
      : gpu(device), decoderProgram(std::move(program)), giveUp(giveUp) {}

  /// Allocates all the memory that steps will need, and uploads this GPU's weights.
  /// `inCluster` says that other ranks are in other processes.
  Status load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights,
              bool inCluster);
  /// Runs a step and waits for it. With `hasResults`, the wanted logits and the picks are then in
  /// the host side of their buffers.
  Status run(const StepOrder &order, const LaunchObserver &observer, bool hasResults);
  /// Whether the latest replay read other inputs than it was sent; in a cluster, on any rank.
  bool replayWasStale() const { return replayCheck && replayCheck->wasStale(); }

  /// Waits for the work queued so far.
  Status wait();
  /// Waits, then reads device memory.
  Status download(driver::DeviceAddress source, std::span<std::byte> destination);
  /// Writes device memory after the work queued so far, and waits.
  Status upload(driver::DeviceAddress destination, std::span<const std::byte> source);

  driver::Device &device() const { return gpu; }
  const DecoderProgram &program() const { return decoderProgram; }
  const DeviceMemory &memory() const { return buffers; }
  /// That of the latest step.
  const StepPlan &plan() const { return *latestPlan; }

  /// Set if the decoder has collectives. It comes first, to outlive the graphs.
  std::unique_ptr<driver::Communicator> communicator;

private:
  struct RecordedStep {
    StepPlan plan;
    driver::Graph graph;
  };

  Status launchPlainly(const StepOrder &order, const LaunchObserver &observer);
  Result<RecordedStep> record(const StepOrder &order);
  Status replay(const StepOrder &order, std::span<const Upload> uploads);
  Status launchAll(StepPlan &plan, const LaunchObserver &observer);
  Status copyResults(const StepOrder &order);

  driver::Device &gpu;
  DecoderProgram decoderProgram;
  const std::atomic<bool> &giveUp;
  DeviceMemory buffers;
  /// For `download` and `upload`. To allocate while another GPU is in a collective can deadlock.
  driver::PinnedBuffer staging;
  LoadedKernels kernels;
  std::optional<ReplayCheck> replayCheck;
  StepPlan plainPlan;
  Kernels plainKernels = Kernels::Fastest;
  const StepPlan *latestPlan = nullptr;
  /// Last, so that graphs are destroyed before what they use.
  std::map<std::pair<StepShape, Kernels>, RecordedStep> graphs;
};

} // namespace ingot
