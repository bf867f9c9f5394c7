// Drives all the GPUs of a decoder: those of this process, and through rank 0 those of the others.
#pragma once

#include "runtime/rank/RankEngine.h"
#include "runtime/team/Placement.h"
#include "runtime/team/RankThreads.h"

namespace ingot {

class Team {
public:
  /// Joins the GPUs, and checks that data passes between them.
  static Result<std::unique_ptr<Team>> connect(const schema::HeaderT &header,
                                               const Placement &placement);
  /// The life of every process of a cluster but the first. It returns when rank 0 is done.
  static Status follow(artifact::Reader &artifact, const Placement &placement);
  Team(const Team &) = delete;
  Team &operator=(const Team &) = delete;
  ~Team();

  Status load(artifact::Reader &artifact, const Capacity &capacity, WeightData weights);
  /// These three are those of `RankEngine`. Once GPUs that wait for each other have failed, so does
  /// every later step. Of a layer split, `queue` waits for every GPU but the last.
  Status queue(const StepLayout &layout, const LaunchObserver &observer);
  Status queueResults(const StepShape &shape, const ResultLayout &layout);
  Status wait();
  /// After a round, with each sequence's count of kept rows.
  Status commit(std::span<const int32_t> kept);

  /// Those of this process.
  std::span<const std::unique_ptr<RankEngine>> ranks() const { return engines; }
  RankEngine &rankWithResults() const {
    return *(split == schema::Split::Layers ? engines.back() : engines.front());
  }
  /// What every GPU has of each pool.
  const std::vector<int64_t> &poolPages() const { return commonPages; }

private:
  explicit Team(const schema::HeaderT &header, const Placement &placement);
  Status joinRanks();
  Status loadRanks(artifact::Reader &artifact, const Capacity &capacity, WeightData weights);
  uint64_t imageBytes(const StepLayout &layout) const;
  /// Brings the first GPU's image rows to each GPU of a tensor split, which all call it together.
  Status spreadImageRows(RankEngine &engine, const StepLayout &layout) const;
  /// The same for a later GPU of a layer split, if it reads them. Only the host joins such GPUs.
  Status handOnImageRows(RankEngine &engine, const StepLayout &layout);
  Status queueRoundEnd();
  Status queueInTurn(const StepLayout &layout, const LaunchObserver &observer);
  /// Calls `work` on each GPU's own thread.
  Status together(const std::function<Status(size_t)> &work);
  /// Keeps the first failure, and tells the other ranks to give up.
  Status noting(Status status);
  Status naming(const RankEngine &engine, Status status) const;

  const schema::HeaderT &header;
  schema::Split split;
  driver::Cluster *cluster;
  std::vector<int64_t> commonPages;
  std::mutex failureMutex;
  Status failure;
  std::atomic<bool> hasFailed = false;
  std::vector<std::unique_ptr<RankEngine>> engines;
  RankThreads threads;
};

} // namespace ingot
