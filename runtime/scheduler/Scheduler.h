// Chooses what each step runs: continuous batching over a pool of pages. It knows nothing of GPUs.
//
// Sequences are served in order of arrival. When pages run out, the youngest gives up its own and
// waits to be computed again. So the oldest always advances, and every sequence becomes the oldest.
#pragma once

#include "runtime/scheduler/PrefixSharing.h"

#include <array>
#include <deque>

namespace ingot {

struct SchedulerLimits {
  /// The slots.
  int64_t sequences = 1;
  /// The prompt tokens of a step, unless the first prompt in it cannot be cut that soon.
  int64_t stepTokens = 512;
  /// The same for prompt tokens whose logits are wanted, beyond one for each sequence.
  int64_t scoredTokens = 1;
  std::vector<int64_t> poolPages;
  int64_t snapshots = 0;
  PageOrder pageOrder = PageOrder::Ascending;
  /// Keeps prompt tokens and generated ones in separate steps, and shares only prompts' pages.
  bool deterministic = false;
  /// The most sequences in a deterministic decode step.
  int64_t decodeSequences = 1;
  /// Lets steps that only decode leave out the drafter's follower, which then catches up.
  bool followsLate = false;
};

/// The most tokens that a sequence leaves unfollowed.
inline constexpr int64_t mostUnfollowed = recurrentBlockTokens;

struct ScheduledStep {
  std::vector<SequenceStep> parts;
  /// One for each part. Null for one that is dropped.
  std::vector<Sequence *> sequences;
  /// Both come before the step.
  std::vector<PageTableEdit> edits;
  std::vector<StateCopy> copies;
  Kernels kernels = Kernels::Fastest;
  /// Whether a follower, if there is one, reads the step's tokens too.
  bool follows = true;
};

struct SchedulerTotals {
  int64_t preemptions = 0;
  /// Of the sequences that have begun to run.
  int64_t promptTokens = 0;
  int64_t cachedTokens = 0;
};

class Scheduler {
public:
  /// `decoder` must outlive the scheduler.
  Scheduler(const schema::DecoderT &decoder, SchedulerLimits limits);

  /// The sequence stays at its address until it is removed. At its longest, it must fit the pools
  /// alone.
  void add(Sequence &sequence) { waiting.push_back(&sequence); }
  /// Its part of a step that was planned ahead is dropped.
  void remove(Sequence &sequence);

  /// The next step, which has a token unless there is no sequence. Call `commit` once it has run.
  ScheduledStep &plan();
  /// Before that `commit`: plans the step after it, which then needs no `plan`. A sequence whose
  /// token is still being drawn takes that pick. Returns null unless the step would only decode,
  /// and would preempt no sequence.
  ScheduledStep *planAhead();
  /// Whether each part of the step from `plan` reads the last token of a reply, and nothing else.
  bool mayDraft() const;
  /// If so: puts `tokens`, which are that token and a draft, in a part's place. They must stay
  /// within the sequence's `mostTokens`. Returns false if a pool has no room for them.
  bool addDraft(size_t part, std::span<const uint32_t> tokens);
  /// After that, and before the step runs: what a follower must first catch up with. Each part has
  /// at most `mostUnfollowed` tokens.
  ScheduledStep takeUnfollowed();
  /// After this, each sequence that is read to its end must get another token or be removed.
  void commit();
  /// That takes in no draft. Once a sequence has the tokens of its round, this takes in those that
  /// the device has kept, which end at `keptEnd`, and frees the others.
  void keepDraft(Sequence &sequence, int64_t keptEnd);
  /// In place of `commit`, when no page and no state can be trusted: empties the prefix cache, and
  /// preempts every sequence. A step that was planned ahead is forgotten.
  void restart();

  std::span<Sequence *const> runningSequences() const { return running; }
  int64_t runningCount() const { return std::ssize(running); }
  int64_t waitingCount() const { return std::ssize(waiting); }
  const SchedulerTotals &totals() const { return counted; }
  std::span<const PagePool> pools() const { return cache.pools(); }
  std::vector<int64_t> pagesInUse() const { return cache.pagesInUse(); }
  int64_t prefixNodeCount() const { return sharing.nodeCount(); }

private:
  /// The tokens that the step has room for, if the sequence is in it.
  int64_t tokensToRun(const Sequence &sequence) const;
  void append(Sequence &sequence, int64_t tokens);
  void planRunning();
  void planDeterministic();
  ScheduledStep &planStep();

  /// Moves the sequences of the step under way to its end, unless they are there.
  void advance();
  bool onlyDecodesFollow() const;
  bool makeRoomToDecode();

  void admitWaiting();
  /// Returns the sequence's part of the step under way, if it has one.
  const SequenceStep *dropPart(const Sequence &sequence);
  /// Accounts for a part that runs in vain. Returns whether the slot is still of any use.
  bool settle(Sequence &sequence, const SequenceStep &dropped);
  /// Gives the sequence, which has taken the kept slot, what it can use of it; returns whether any.
  bool resumeKept(Sequence &sequence);
  bool hasPagesFor(const Sequence &sequence, const PrefixHit &hit, int64_t tokens) const;
  int64_t chunkAt(const Sequence &sequence, int64_t position) const;

  void preemptYoungest();
  void vacate(Sequence &sequence);

  const schema::DecoderT &decoder;
  SchedulerLimits limits;
  KvCache cache;
  PrefixSharing sharing;
  /// Both in order of arrival. All that run are older than all that wait.
  std::vector<Sequence *> running;
  std::deque<Sequence *> waiting;
  std::vector<int32_t> freeSlots;
  /// The sequence whose pages and state are still in the last free slot. There is one only while
  /// none runs, so it never takes room from another.
  std::optional<Sequence> kept;
  /// They cannot be trusted, so the next sequence repeats the steps that made them.
  bool isKeptLost = false;
  /// The first waiting sequence did not fit, and no page has come back since.
  bool isPoolShort = false;
  SchedulerTotals counted;
  /// In deterministic mode, a round is a step of prompts, then a token for every other sequence.
  int64_t round = 0;

  std::array<ScheduledStep, 2> steps;
  /// The latest that was planned, and the oldest that is not committed, if there is one.
  ScheduledStep *step = steps.data();
  ScheduledStep *underWay = nullptr;
  int64_t promptTokensInStep = 0;
  int64_t scoredTokensInStep = 0;
  /// A running sequence will still have tokens to read after this step.
  bool hasBacklog = false;
};

} // namespace ingot
