// A request as the scheduler sees it: tokens, and how far they have been read.
#pragma once

#include "runtime/kv_cache/PrefixCache.h"
#include "runtime/scheduler/ContentKey.h"
#include "runtime/scheduler/StepPlanner.h"

namespace ingot {

struct Sequence {
  /// The prompt, then what has been generated.
  std::vector<uint32_t> tokens;
  /// Made for the prompt.
  StepPlanner planner;
  /// The first position whose logits are still wanted. Those of every later one are, too.
  int64_t firstWanted = 0;
  /// It shares pages and snapshots only with sequences of the same scope; without one, with none.
  std::optional<ContentKey> cacheScope = ContentKey();

  // The scheduler sets the rest.
  /// The tokens that the prefix cache supplied when the sequence first ran.
  std::optional<int64_t> cachedTokens;
  /// Set while it runs.
  std::optional<int32_t> slot;
  /// The tokens whose steps are done.
  int64_t computed = 0;
  /// The last of its pages in the prefix cache, and how many those are.
  const PrefixNode *lastNode = nullptr;
  int64_t sharedPages = 0;
  /// The positions after which its recurrent state is worth a snapshot, in order.
  std::vector<int64_t> snapshotPositions;
  /// The latest round in which it took a decode step.
  int64_t round = -1;

  int64_t length() const { return std::ssize(tokens); }
  bool isInPrompt() const { return computed < planner.promptTokens(); }
};

} // namespace ingot
