// Runs the steps of an artifact's decoder on its GPUs.
#pragma once

#include "runtime/team/Team.h"

#include <set>

namespace ingot {

struct StepOptions {
  /// Whether a decode step is padded to a batch bucket and replayed as a graph.
  bool useGraph = true;
  /// Whether `step` fails on a NaN or an infinity among the logits, but for a round's.
  bool checkFinite = true;
  /// With one, a step is padded as for a graph, but launched plainly. Several GPUs may call it at
  /// once, each from its own thread.
  LaunchObserver observer;
  Kernels kernels = Kernels::Fastest;
  /// With `drafts` or `accepts`, the step is a round, and `queue` reads its samplers. The drafter's
  /// stages are left out if it is not loaded.
  Stages stages;
};

/// Valid until the next step's results are queued.
struct StepResult {
  /// The first GPU's.
  const PreparedStep *prepared = nullptr;
  bool replayedGraph = false;
  /// Whether it was a graph, or would have been but for an observer.
  bool suitsGraph = false;
  /// The wanted rows of the sequences that have no sampler, in their order.
  std::span<const float> logits;
  /// One for each of the other sequences. A round has one for each row, of which the kept ones
  /// count.
  std::span<const sampling::Pick> picks;
  /// Goes with the picks, but holds only what was asked for.
  std::span<const sampling::TokenScores> scores;
  /// Of a round: how many rows each sequence has kept.
  std::span<const int32_t> kept;
  /// Of a round's drafts alone: the token of each of the model's rows.
  std::span<const uint32_t> drafted;
};

/// Counts the NaNs and infinities.
int64_t countNonFinite(std::span<const float> logits);
/// Fails, with advice, unless `nonFinite` is 0.
Status checkFinite(const schema::DecoderT &decoder, int64_t position, int64_t nonFinite);

class Engine {
public:
  /// Allocates all the memory that steps will need, then checks and uploads the artifact's data.
  /// `artifact` and the devices must outlive the engine.
  static Result<Engine> load(artifact::Reader &artifact, const Placement &placement,
                             const Capacity &capacity, WeightData weights = WeightData::Upload);
  static Result<Engine> load(artifact::Reader &artifact, size_t target, driver::Device &device,
                             const Capacity &capacity) {
    return load(artifact, Placement::on(device, target), capacity);
  }

  /// Applies `edits` to the page tables, runs one step and waits for it.
  Result<StepResult> step(std::span<const SequenceStep> sequences,
                          std::span<const PageTableEdit> edits, const StepOptions &options = {});

  /// The same in three calls, between which the host is free. This one queues the step up to its
  /// logits, and reads no sampler. It may come before the `collect` of the step before.
  Status queue(std::span<const SequenceStep> sequences, std::span<const PageTableEdit> edits,
               const StepOptions &options);
  /// Queues the step's draws and the copies of its results, once the step before is collected. The
  /// sequences are those of `queue`, with their samplers and masks.
  Status queueResults(std::span<const SequenceStep> sequences);
  /// Waits for the oldest step. If that has lost the cache, a step behind it is given up too.
  Result<StepResult> collect();
  /// Whether a step can be queued behind the one whose results were queued last: the device must
  /// have every token that this one gives, and be able to hand them on.
  bool canQueueAhead() const;
  /// Whether one step may have both a round's drafts and the model.
  bool joinsDrafts() const { return program().decoder->split != schema::Split::Layers; }
  /// Whether the step that was queued last heeds `endTokens`. Only a lone sequence's can.
  bool skipsEndTokens() const { return !layout.endTokens.empty(); }

  /// Whether the latest step failed because its graph read stale inputs. It may then have written
  /// to any page and any recurrent state, so all must be computed again. The engine stays usable.
  bool lostCache() const { return hasLostCache; }
  /// Whether that has ever happened. No later step is a graph.
  bool sawStaleReplay() const { return distrustsGraphs; }
  /// Drops what the simulator has counted, after steps that are not to be reported.
  Status discardCounts();

  /// Whether a step can make the sampler's next draw. If not, the host must make it from the
  /// logits.
  bool canDraw(const Sampler &sampler) const;
  int64_t mostAdjustments() const {
    return team->rankWithResults().memory().plan.adjustmentsPerDraw;
  }
  /// Whether a draw may have a mask and scores.
  bool drawsWithExtras() const { return team->rankWithResults().memory().plan.extras != 0; }
  /// The most sequences in a step of `Kernels::InvariantDecode`.
  int64_t invariantDecodeSequences() const;
  /// The copies are made before the next step.
  void copyStates(std::span<const StateCopy> copies);

  /// The GPUs of this process.
  std::span<const std::unique_ptr<RankEngine>> ranks() const { return team->ranks(); }
  RankEngine &rankWithResults() const { return team->rankWithResults(); }
  /// These three are the first GPU's.
  driver::Device &device() const { return ranks().front()->device(); }
  const DecoderProgram &program() const { return ranks().front()->program(); }
  const DeviceMemory &memory() const { return ranks().front()->memory(); }
  const Capacity &capacity() const { return limits; }
  /// The pages that each pool has, which may be fewer than the capacity asked for.
  const std::vector<int64_t> &poolPages() const { return team->poolPages(); }

private:
  const schema::VariantT &variantFor(const DecoderProgram &program, const StepShape &shape) const;
  StepShape padToBucket(const StepShape &shape) const;
  bool earnsGraph(const StepShape &round);
  /// Sets the layout's shape, and returns whether the step suits a graph.
  bool chooseGraph(const StepShape &shape, const StepOptions &options);
  void chooseEndTokens(std::span<const SequenceStep> sequences);
  Status checkReplay();
  Status layOutRound(std::span<const SequenceStep> sequences);
  Status checkPick(const StepResult &result, size_t draw) const;
  Status readResults(StepResult &result) const;
  Status readRound(StepResult &result);

  Capacity limits;
  /// Every program that a GPU of any process may be running.
  std::vector<DecoderProgram> programs;
  std::unique_ptr<Team> team;
  /// Kept for its memory, and for the edits and copies that no step has made yet.
  StepLayout layout;
  ResultLayout results;
  std::vector<int32_t> kept;
  std::vector<uint32_t> drafted;
  bool hasWeights = false;
  /// For each step under way, what is known of its result beforehand. The oldest first.
  std::deque<StepResult> underWay;
  std::set<std::pair<StepShape, Kernels>> graphs;
  /// Those of rounds have a limit of their own.
  size_t roundGraphs = 0;
  std::map<StepShape, int64_t> roundsSeen;
  /// The latest step that was launched plainly, and how many in a row have been like it.
  std::pair<StepShape, Kernels> plainStep;
  int64_t plainSteps = 0;
  bool hasLostCache = false;
  bool distrustsGraphs = false;
};

} // namespace ingot
