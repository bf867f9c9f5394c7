#include "runtime/scheduler/PrefixSharing.h"

#include <bit>
#include <numeric>

namespace ingot {

template <size_t Count>
static void appendWords(PrefixKey &key, const std::array<uint64_t, Count> &facts) {
  auto words = std::bit_cast<std::array<uint32_t, 2 * Count>>(facts);
  key.insert(key.end(), words.begin(), words.end());
}

PrefixSharing::PrefixSharing(const schema::DecoderT &decoder, KvCache &cache, int64_t slots,
                             int64_t snapshots, bool promptsOnly)
    : decoder(decoder), cache(cache), prefixes(cache), snapshots(prefixes, snapshots),
      pageTokens(decoder.cache_groups.empty() ? recurrentBlockTokens
                                              : decoder.cache_groups.front()->page_tokens),
      snapshotTokens(std::lcm(pageTokens, recurrentBlockTokens)), slots(slots),
      promptsOnly(promptsOnly) {}

PrefixKey PrefixSharing::keyOf(const Sequence &sequence, int64_t index, int64_t &covered) const {
  // A token may see all those up to the next cut, so the page depends on them.
  int64_t begin = covered;
  int64_t pageEnd = (index + 1) * pageTokens;
  if (covered < pageEnd)
    covered = sequence.cutter.nextCut(pageEnd);

  // The count keeps tokens from being taken for the words of a span.
  PrefixKey key = {static_cast<uint32_t>(covered - begin)};
  // Every later node descends from this one, so each scope has a tree of its own.
  if (index == 0)
    appendWords(key, *sequence.cacheScope);
  key.insert(key.end(), sequence.tokens.begin() + begin, sequence.tokens.begin() + covered);
  std::span<const Span> spans = sequence.cutter.spans();
  for (auto span = std::ranges::lower_bound(spans, begin, {}, &Span::begin);
       span != spans.end() && span->begin < covered; ++span) {
    // An image counts by its content. Its address may later be another's.
    appendWords(key,
                std::array{static_cast<uint64_t>(span->begin), static_cast<uint64_t>(span->end)});
    appendWords(key, span->contentKey);
  }
  return key;
}

int64_t PrefixSharing::sharedLimit(const Sequence &sequence, int64_t length) const {
  if (!sequence.usesPrefixCache())
    return 0;
  return (promptsOnly ? std::min(length, sequence.cutter.promptTokens()) : length) / pageTokens;
}

bool PrefixSharing::mayResumeAt(const Sequence &sequence, int64_t pages, const PrefixNode &node,
                                std::span<const int64_t> lastGaps) const {
  int64_t position = pages * pageTokens;
  for (size_t group = 0; group < lastGaps.size(); ++group)
    if (lastGaps[group] > firstWindowPage(*decoder.cache_groups[group], position))
      return false;
  return sequence.cutter.mayCut(position) && (decoder.state_bytes == 0 || node.hasSnapshot());
}

PrefixHit PrefixSharing::find(const Sequence &sequence) const {
  PrefixHit hit;
  std::vector<int64_t> lastGaps(decoder.cache_groups.size());
  const PrefixNode *node = nullptr;
  int64_t covered = 0;
  bool lacksKeptPage = false;
  for (int64_t index = 0; index < sharedLimit(sequence, sequence.firstWanted); ++index) {
    node = prefixes.find(node, keyOf(sequence, index, covered));
    if (!node)
      break;
    hit.nodes.push_back(node);
    hit.commonTokens += pageTokens;
    for (size_t group = 0; group < lastGaps.size(); ++group) {
      if (node->pages[group] != absentPage)
        continue;
      lastGaps[group] = index + 1;
      lacksKeptPage |= index < keptPages(*decoder.cache_groups[group]);
    }
    if (!lacksKeptPage && mayResumeAt(sequence, index + 1, *node, lastGaps))
      hit.tokens = hit.commonTokens;
  }
  hit.nodes.resize(hit.tokens / pageTokens);
  return hit;
}

int64_t PrefixSharing::pagesInUse(const PrefixHit &hit, int32_t group) const {
  int64_t count = 0;
  for (int64_t index = 0; index < std::ssize(hit.nodes); ++index)
    count += isPageLive(*decoder.cache_groups[group], index, hit.tokens) &&
             cache.pools()[group].isInUse(hit.nodes[index]->pages[group]);
  return count;
}

static SnapshotReason reasonOf(const Sequence &sequence, const PlannedSnapshot &planned) {
  int64_t count = std::min(planned.parting - planned.position, recurrentBlockTokens);
  return {planned.kind, std::span(sequence.tokens).subspan(planned.position, count)};
}

void PrefixSharing::planSnapshots(Sequence &sequence, const PrefixHit &hit) {
  int64_t promptEnd = sequence.cutter.promptTokens() - 1;
  auto plan = [&](int64_t parting, SnapshotKind kind) {
    parting = std::clamp<int64_t>(parting, 0, promptEnd);
    int64_t position = parting - parting % snapshotTokens;
    while (!sequence.cutter.mayCut(position))
      position -= snapshotTokens;
    if (position > hit.tokens) {
      sequence.plannedSnapshots.push_back({position, kind, parting});
      return;
    }
    // The sequence starts beyond it, so the best that it can do is to keep what is there.
    while (position > 0 && !hit.nodes[position / pageTokens - 1]->hasSnapshot())
      position -= snapshotTokens;
    if (position > 0 && kind == SnapshotKind::Turn)
      snapshots.renew(*hit.nodes[position / pageTokens - 1],
                      reasonOf(sequence, {position, kind, parting}));
  };
  for (int64_t position : sequence.turnPositions)
    plan(position, SnapshotKind::Turn);
  plan(promptEnd, sequence.turnPositions.empty() ? SnapshotKind::Turn : SnapshotKind::Latest);
  plan(hit.commonTokens, SnapshotKind::Fork);
  // Of several at one place, the first counts.
  std::ranges::sort(sequence.plannedSnapshots, {}, [](const PlannedSnapshot &planned) {
    return std::tuple(planned.position, -static_cast<int>(planned.kind), planned.parting);
  });
}

void PrefixSharing::takeSnapshot(const Sequence &sequence) {
  auto planned =
      std::ranges::find(sequence.plannedSnapshots, sequence.computed, &PlannedSnapshot::position);
  SnapshotReason reason = planned == sequence.plannedSnapshots.end()
                              ? SnapshotReason{SnapshotKind::Latest}
                              : reasonOf(sequence, *planned);
  if (std::optional<Page> place = snapshots.offer(*sequence.lastNode, sequence.computed, reason))
    copies.push_back({*sequence.slot, slots + *place});
}

void PrefixSharing::attach(Sequence &sequence, const PrefixHit &hit) {
  sequence.computed = hit.tokens;
  sequence.sharedPages = std::ssize(hit.nodes);
  sequence.lastNode = hit.nodes.empty() ? nullptr : hit.nodes.back();
  PrefixCache::hold(sequence.lastNode);
  cache.share(*sequence.slot, hit.tokens,
              [&](int32_t group, int64_t index) { return hit.nodes[index]->pages[group]; });
  if (decoder.state_bytes == 0 || !sequence.usesPrefixCache())
    return;
  snapshots.startRequest();
  for (const PrefixNode *node : hit.nodes)
    if (node->hasSnapshot())
      snapshots.passBy(*node, sequence.tokens);
  planSnapshots(sequence, hit);
  if (sequence.lastNode) {
    snapshots.renew(*sequence.lastNode, {SnapshotKind::Past});
    copies.push_back({slots + sequence.lastNode->snapshot, *sequence.slot});
  }
}

void PrefixSharing::publish(Sequence &sequence) {
  int64_t limit = sharedLimit(sequence, sequence.computed - sequence.unfollowed);
  if (sequence.sharedPages == limit)
    return;
  int64_t covered = sequence.cutter.nextCut(sequence.sharedPages * pageTokens);
  for (int64_t &index = sequence.sharedPages; index < limit; ++index)
    sequence.lastNode =
        prefixes.append(sequence.lastNode, keyOf(sequence, index, covered), *sequence.slot, index);

  if (decoder.state_bytes != 0 && sequence.computed == limit * pageTokens &&
      sequence.computed % snapshotTokens == 0 && sequence.cutter.mayCut(sequence.computed))
    takeSnapshot(sequence);
}

int64_t PrefixSharing::tokensToSnapshot(const Sequence &sequence) const {
  if (decoder.state_bytes == 0 || promptsOnly || !sequence.usesPrefixCache())
    return INT64_MAX;
  return snapshotTokens - sequence.computed % snapshotTokens;
}

void PrefixSharing::detach(Sequence &sequence) {
  prefixes.letGo(std::exchange(sequence.lastNode, nullptr));
  sequence.plannedSnapshots.clear();
}

void PrefixSharing::clear() {
  snapshots.clear();
  prefixes.clear();
}

} // namespace ingot
