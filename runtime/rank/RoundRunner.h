// Queues what a step runs on one GPU beside the model: the drafter, its follower, and a round's
// end.
#pragma once

#include "runtime/decoder/RoundLayout.h"
#include "runtime/feed/TokenFeed.h"
#include "runtime/memory/DeviceMemory.h"

namespace ingot {

/// Those of a step's shape that this GPU has.
struct RoundCalls {
  /// For each of the drafter's steps, that and its sampler.
  std::vector<exec::Call> drafts;
  std::optional<exec::Call> follow;
  std::optional<exec::Call> draw;
  std::vector<exec::Call> commits;
};

/// A view of a GPU's parts. `feed` is null unless there may be rounds.
struct RoundRunner {
  exec::Executor &executor;
  const DecoderProgram &program;
  const DeviceMemory &buffers;
  TokenFeed *feed;
  /// Where there are no weights, a round has the work of one whose drafts are all right.
  bool keepsAll;

  Result<RoundCalls> prepare(const StepShape &shape) const;

  /// Makes the drafts, and puts them into the model's rows if the model follows. `stamp` is as for
  /// the feed.
  Status enqueueDrafts(const StepShape &shape, RoundCalls &calls,
                       driver::DeviceAddress stamp) const;
  /// Makes a round's draws, judges its drafts, and commits the rows that are kept. The GPUs of a
  /// tensor split call it together. Those of a layer split that have no logits do nothing.
  Status enqueueEnd(const StepShape &shape, RoundCalls &calls) const;
  /// For such a GPU, once the host knows each sequence's count of kept rows.
  Status commit(RoundCalls &calls, std::span<const int32_t> kept) const;
};

} // namespace ingot
