// A request as the scheduler sees it: tokens, and how far they have been read.
#pragma once

#include "runtime/scheduler/ContentKey.h"
#include "runtime/scheduler/PromptCutter.h"
#include "runtime/scheduler/Snapshots.h"

namespace ingot {

struct PlannedSnapshot {
  int64_t position = 0;
  SnapshotKind kind = SnapshotKind::Spare;
  /// Where another sequence is expected to part from this one, at `position` or just after.
  int64_t parting = 0;
};

struct Sequence {
  /// The prompt, then what has been generated.
  std::vector<uint32_t> tokens;
  /// Made for the prompt.
  PromptCutter cutter;
  /// The first position whose logits are still wanted. Those of every later one are, too.
  int64_t firstWanted = 0;
  /// It ends at this many tokens, if not before.
  int64_t mostTokens = INT64_MAX;
  /// It shares pages and snapshots only with sequences of the same scope; without one, with none.
  std::optional<ContentKey> cacheScope = ContentKey();
  /// How many of the prompt's tokens later turns are expected to repeat. By default, all.
  std::vector<int64_t> turnPositions;
  /// In place of the prefix cache, it uses what the last such sequence of its scope left in its
  /// slot. If it must be computed again, it repeats the steps that first computed those tokens,
  /// though a round's as a part of a prompt.
  bool keepsSlot = false;

  // The scheduler sets the rest.
  /// The tokens that the prefix cache supplied when the sequence first ran.
  std::optional<int64_t> cachedTokens;
  /// Set while it runs.
  std::optional<int32_t> slot;
  /// The tokens whose steps are done, or have a later step planned behind them.
  int64_t computed = 0;
  /// The last of those, which a drafter's follower has yet to read.
  int64_t unfollowed = 0;
  /// The last of its pages in the prefix cache, and how many those are.
  const PrefixNode *lastNode = nullptr;
  int64_t sharedPages = 0;
  /// Where its prompt is cut for a snapshot of its recurrent state, in order.
  std::vector<PlannedSnapshot> plannedSnapshots;
  /// If it keeps its slot: where each step of its tokens has ended.
  std::vector<int64_t> stepEnds;
  /// The latest round in which it took a decode step.
  int64_t round = -1;

  int64_t length() const { return std::ssize(tokens); }
  bool isInPrompt() const { return computed < cutter.promptTokens(); }
  /// Whether the step under way picks its next token, and whether it is known to end with that.
  bool awaitsToken() const { return computed == length(); }
  bool awaitsLastToken() const { return awaitsToken() && length() + 1 >= mostTokens; }
  bool usesPrefixCache() const { return cacheScope && !keepsSlot; }
  /// Whether its next step is one of `stepEnds`.
  bool isRepeating() const { return !stepEnds.empty() && computed < stepEnds.back(); }
  void noteStepEnd() {
    if (keepsSlot && (stepEnds.empty() || computed > stepEnds.back()))
      stepEnds.push_back(computed);
  }
};

} // namespace ingot
