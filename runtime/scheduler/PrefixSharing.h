// Decides which of a sequence's pages others may share, and where a cached prefix may end.
#pragma once

#include "runtime/scheduler/Sequence.h"
#include "runtime/scheduler/SequenceStep.h"

namespace ingot {

/// A recurrent state is kept only after a multiple of this many tokens. Kernels give the same bits
/// however a prompt is cut at such places.
inline constexpr int64_t recurrentBlockTokens = 64;

/// A prefix at whose end every layer still has its state.
struct PrefixHit {
  /// One for each page.
  std::vector<const PrefixNode *> nodes;
  int64_t tokens = 0;
  /// How far the sequence agrees with an earlier one, whose state may be gone.
  int64_t commonTokens = 0;
};

class PrefixSharing {
public:
  /// The decoder's cache groups all have pages of one length. The arguments must outlive this.
  PrefixSharing(const schema::DecoderT &decoder, KvCache &cache, int64_t slots, int64_t snapshots,
                bool promptsOnly);

  /// The longest hit that leaves the sequence's wanted logits to be computed.
  PrefixHit find(const Sequence &sequence) const;
  /// How many of the group's pages the hit would share with running sequences.
  int64_t pagesInUse(const PrefixHit &hit, int32_t group) const;

  /// Starts the sequence, whose slot is empty, at the end of the hit.
  void attach(Sequence &sequence, const PrefixHit &hit);
  /// Offers the pages that the sequence's latest step has filled.
  void publish(Sequence &sequence);
  void detach(Sequence &sequence);
  /// The most tokens that the sequence's next step may keep without passing a place for a snapshot.
  int64_t tokensToSnapshot(const Sequence &sequence) const;
  /// Forgets every prefix. No sequence may be attached.
  void clear();

  /// The copies since the last call. They must be made in order, before the next step.
  std::vector<StateCopy> takeCopies() { return std::exchange(copies, {}); }
  int64_t nodeCount() const { return prefixes.nodeCount(); }

private:
  /// `covered` is how far the keys of the pages before reach, and is moved on.
  PrefixKey keyOf(const Sequence &sequence, int64_t index, int64_t &covered) const;
  int64_t sharedLimit(const Sequence &sequence, int64_t length) const;
  /// `lastGaps` has, for each group, the end of the last absent page beyond the kept prefix.
  bool mayResumeAt(const Sequence &sequence, int64_t pages, const PrefixNode &node,
                   std::span<const int64_t> lastGaps) const;
  void planSnapshots(Sequence &sequence, const PrefixHit &hit);
  void takeSnapshot(const Sequence &sequence);

  const schema::DecoderT &decoder;
  KvCache &cache;
  PrefixCache prefixes;
  Snapshots snapshots;
  int64_t pageTokens;
  int64_t snapshotTokens;
  int64_t slots;
  bool promptsOnly;
  std::vector<StateCopy> copies;
};

} // namespace ingot
