// Runs one GPU's share of a decoder's steps.
#pragma once

#include "runtime/rank/RoundRunner.h"
#include "runtime/rank/StepInputs.h"

#include <deque>

namespace ingot {

/// The calls of a step of one shape on one GPU.
struct PreparedStep {
  size_t rank = 0;
  StepShape shape;
  Kernels kernels = Kernels::Fastest;
  exec::Call call;
  RoundCalls round;

  const exec::Call &model() const { return call; }
  const schema::VariantT &variant() const { return *model().variant; }
};

/// Called before the model's first launch on a GPU and after each, with the number done.
using LaunchObserver = std::function<Status(const PreparedStep &, size_t)>;

/// An engine without its weights serves only to count what its kernels do.
enum class WeightData { Upload, LeaveOut };

class RankEngine {
public:
  /// A wait for other GPUs ends once `giveUp` is set. It and `device` must outlive the engine.
  RankEngine(driver::Device &device, DecoderProgram program, const std::atomic<bool> &giveUp)
      : executor(device, &giveUp), decoderProgram(std::move(program)) {}

  /// Allocates all the memory that steps will need, and uploads this GPU's weights.
  /// `inCluster` says that other ranks are in other processes.
  Status load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights,
              bool inCluster);
  /// On the first GPU, before each step: computes the rows of its images, if it has any.
  Status takeImages(std::span<const ImagePart> parts);
  /// Queues a step's stages. At most one earlier step may not have been waited for.
  Status queue(const StepLayout &layout, const LaunchObserver &observer);
  /// On the GPU that picks tokens, unless the stages of the only step under way have made them:
  /// sends its draws.
  Status sendDraws(const ResultLayout &layout);
  /// On every GPU: queues what such a step of the model has left of a round.
  Status queueRoundEnd();
  /// On the first again: queues the draws of any other step, and the copies of the results.
  Status queueResults(const ResultLayout &layout);
  /// On a GPU of a layer split that has no logits, once a round is judged.
  Status commit(std::span<const int32_t> kept) {
    return rounds().commit(latest.prepared->round, kept);
  }
  /// Waits for the oldest step. Its results are then in the host side of their buffers.
  Status wait();
  /// Whether that step was a replay that read other inputs than it was sent; in a cluster, on any
  /// rank.
  bool replayWasStale() const { return latest.isChecked && replayCheck->wasStale(); }
  bool canTakePicks() const { return takesPicks; }

  driver::Device &device() const { return executor.device(); }
  const DecoderProgram &program() const { return decoderProgram; }
  const DeviceMemory &memory() const { return buffers; }
  const exec::Binding &modelBinding() const { return model; }
  /// The one that was last waited for.
  const PreparedStep &latestStep() const { return *latest.prepared; }
  /// All that ran for that step, in order, with the encoder's call once for each image.
  std::vector<const exec::Call *> latestCalls() const;

  /// It comes first, so that its communicator outlives the graphs.
  exec::Executor executor;

private:
  struct RecordedStep {
    std::shared_ptr<PreparedStep> prepared;
    driver::Graph graph;
  };
  struct QueuedStep {
    std::shared_ptr<PreparedStep> prepared;
    size_t images = 0;
    bool isChecked = false;
    bool hasDraws = false;
  };

  RoundRunner rounds() {
    return {executor, decoderProgram, buffers, feed ? &*feed : nullptr, !hasWeights};
  }
  Status bindEntryPoints();
  Status clearArrivals();
  Result<std::shared_ptr<PreparedStep>> prepare(const StepLayout &layout);
  Status enqueueStages(PreparedStep &step, bool isChecked, const LaunchObserver &observer);
  replay::Indices indicesOf(const PreparedStep &step) const;
  Result<RecordedStep> record(const StepLayout &layout);
  /// Without a graph, unless the layout asks for one.
  Result<const RecordedStep *> findStep(const StepLayout &layout);
  Status sendInputs(const StepLayout &layout, bool isChecked);
  Status awaitInputs();
  /// Comes right after all else of the oldest step.
  Status fetchReceipts();

  DecoderProgram decoderProgram;
  DeviceMemory buffers;
  exec::Binding model;
  exec::Binding sampler;
  exec::Call imageCall;
  size_t nextImages = 0;
  /// The sampler's latest call, and its number of draws.
  exec::Call drawCall;
  size_t drawCount = 0;
  std::optional<ReplayCheck> replayCheck;
  std::optional<TokenFeed> feed;
  bool takesPicks = false;
  bool hasWeights = false;
  /// Recorded between a step's inputs and its first kernel. Once it is reached, the host side of
  /// every input may be written again, and the results of the step before are there.
  driver::Event inputsSent;
  bool isSending = false;
  /// The oldest first.
  std::deque<QueuedStep> queued;
  QueuedStep latest;
  RecordedStep plainStep;
  /// Last, so that graphs are destroyed before what they use.
  std::map<std::pair<StepShape, Kernels>, RecordedStep> graphs;
};

} // namespace ingot
