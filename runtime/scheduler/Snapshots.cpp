#include "runtime/scheduler/Snapshots.h"

#include <algorithm>

namespace ingot {

Snapshots::Snapshots(PrefixCache &prefixes, int64_t places) : prefixes(prefixes), entries(places) {}

std::pair<bool, double> Snapshots::worthOf(const Entry &entry) const {
  if (!entry.node)
    return {false, 0};
  // By kind.
  constexpr double chances[] = {1.0 / 64, 1.0 / 16, 1.0 / 2, 1.0 / 2, 1};
  // A spare may go at any time, so only another spare counts on it.
  const Entry *earlier = entry.earlier;
  while (earlier && earlier->kind == SnapshotKind::Spare && entry.kind != SnapshotKind::Spare)
    earlier = earlier->earlier;
  int64_t age = clock - entry.lastUse;
  // A conversation needs two places, so no more than this many can be served in turn.
  bool isRecent = age <= std::ssize(entries) / 2;
  // However short the last reply is, its end is worth more than the conversation's past.
  if (isRecent && entry.kind == SnapshotKind::Latest)
    earlier = nullptr;
  int64_t saved = entry.position - (earlier ? earlier->position : 0);
  return {isRecent && entry.kind == SnapshotKind::Turn,
          chances[static_cast<size_t>(entry.kind)] * double(saved) / double(1 + age)};
}

void Snapshots::passBy(const PrefixNode &node, std::span<const uint32_t> tokens) {
  Entry &entry = entries[node.snapshot];
  std::span<const uint32_t> after = tokens.subspan(entry.position);
  bool isItsTurn = entry.kind == SnapshotKind::Turn && !entry.isShared &&
                   std::ranges::mismatch(entry.sequel, after).in1 == entry.sequel.end();
  if (isItsTurn || entry.kind == SnapshotKind::Latest)
    entry.kind = SnapshotKind::Past;
}

void Snapshots::renew(const PrefixNode &node, SnapshotReason reason) {
  Entry &entry = entries[node.snapshot];
  entry.lastUse = clock;
  if (reason.kind == SnapshotKind::Turn && entry.kind == SnapshotKind::Turn) {
    auto [old, given] = std::ranges::mismatch(entry.sequel, reason.sequel);
    entry.isShared |= old != entry.sequel.end() && given != reason.sequel.end();
  } else if (reason.kind > entry.kind) {
    entry.kind = reason.kind;
    entry.sequel.assign(reason.sequel.begin(), reason.sequel.end());
  }
}

std::optional<Page> Snapshots::offer(const PrefixNode &node, int64_t position,
                                     SnapshotReason reason) {
  const PrefixNode *above = node.parent;
  while (above && !above->hasSnapshot())
    above = above->parent;
  Entry *earlier = above ? &entries[above->snapshot] : nullptr;
  if (earlier && earlier->kind == SnapshotKind::Latest)
    earlier->kind = SnapshotKind::Spare;
  if (node.hasSnapshot()) {
    renew(node, reason);
    return std::nullopt;
  }

  Entry offered{.node = &node,
                .position = position,
                .kind = reason.kind,
                .sequel = {reason.sequel.begin(), reason.sequel.end()},
                .lastUse = clock,
                .earlier = earlier};
  auto least = std::ranges::min_element(entries, {}, [&](const Entry &e) { return worthOf(e); });
  if (least == entries.end() || worthOf(*least) >= worthOf(offered))
    return std::nullopt;
  if (earlier == &*least)
    offered.earlier = earlier->earlier;
  drop(*least);
  *least = std::move(offered);
  PrefixCache::hold(&node);
  node.snapshot = static_cast<Page>(least - entries.begin());
  return node.snapshot;
}

void Snapshots::drop(Entry &entry) {
  if (!entry.node)
    return;
  for (Entry &other : entries)
    if (other.earlier == &entry)
      other.earlier = entry.earlier;
  entry.node->snapshot = absentPage;
  prefixes.letGo(std::exchange(entry, {}).node);
}

void Snapshots::clear() {
  for (Entry &entry : entries)
    drop(entry);
}

} // namespace ingot
