// Decides which recurrent states are worth one of the few places for them.
#pragma once

#include "runtime/kv_cache/PrefixCache.h"

namespace ingot {

/// Why a state is kept, from the weakest reason to the strongest.
enum class SnapshotKind : uint8_t {
  /// A later one has taken over. It serves a prompt whose middle was changed.
  Spare,
  /// A turn went on from here. It serves a prompt in which the messages from there on differ.
  Past,
  /// The furthest that a sequence has come. It serves a prompt that repeats the reply as it was.
  Latest,
  /// Two sequences part here, so a third may too.
  Fork,
  /// A later turn of the conversation is expected to go on from here.
  Turn,
};

struct SnapshotReason {
  SnapshotKind kind = SnapshotKind::Spare;
  /// For a turn: the tokens between the snapshot and the very place where the turns part.
  std::span<const uint32_t> sequel;
};

/// A snapshot's worth is the tokens that it saves over an earlier one, times a guess at the chance
/// of its use, which falls with its age. The turns of the latest requests come before all that.
class Snapshots {
public:
  /// `prefixes` must outlive this.
  Snapshots(PrefixCache &prefixes, int64_t places);

  /// Ages are counted in requests.
  void startRequest() { ++clock; }

  /// A sequence with these tokens has the node, which has a snapshot, in its cached prefix. So the
  /// turn that this was kept for may have come.
  void passBy(const PrefixNode &node, std::span<const uint32_t> tokens);
  /// Makes the node's snapshot young, and gives it the reason unless it has a stronger one.
  void renew(const PrefixNode &node, SnapshotReason reason);

  /// The place to which the caller must copy the state after a node that it holds. None if the node
  /// has a snapshot, or if all the others are worth more.
  std::optional<Page> offer(const PrefixNode &node, int64_t position, SnapshotReason reason);

  void clear();

private:
  struct Entry {
    /// Null while the place is free.
    const PrefixNode *node = nullptr;
    int64_t position = 0;
    SnapshotKind kind = SnapshotKind::Spare;
    std::vector<uint32_t> sequel;
    /// Several conversations have a turn here, so that of one does not use it up.
    bool isShared = false;
    int64_t lastUse = 0;
    /// The nearest snapshot of a shorter prefix, of those that there were when this was taken.
    Entry *earlier = nullptr;
  };

  std::pair<bool, double> worthOf(const Entry &entry) const;
  void drop(Entry &entry);

  PrefixCache &prefixes;
  std::vector<Entry> entries;
  int64_t clock = 0;
};

} // namespace ingot
