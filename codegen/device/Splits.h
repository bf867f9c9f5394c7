// Shares a decoder's attention among workgroups, and merges what they find.
//
// A tile is `Size` consecutive queries of one sequence and KV head. It has one workgroup for each
// of its splits, which take its pages in turn. The grid has KV heads in y. Along x it has the
// sequences in order, and within a sequence the first split of every tile, then the second, and so
// on. Each workgroup finds its place from the rows of the step, with no table from the host.
#pragma once

#include "codegen/device/Arrivals.h"
#include "codegen/device/Softmax.h"

namespace dev {

/// What one workgroup leaves for each of its queries: the result over its own keys, and their
/// weight.
template <int Rows, int Dim>
struct alignas(16) Partials {
  float results[Rows][Dim];
  PagedSoftmax states[Rows];
};

/// A sequence of the step, and its workgroups.
struct SequenceShare {
  int firstRow;
  int rowCount;
  /// 0 for a row that only pads a batch.
  int keyCount;
  int firstGroup;
  int groups;
};

/// One of the splits of a tile. With `OneToken`, every row is a sequence. A query sees about
/// `MostPages` pages at most.
template <int KeyHeads, int HeadsPerKeyHead, int Size, int MostPages, bool OneToken>
struct Split {
  static constexpr int keyHeads = KeyHeads;
  static constexpr int headsPerKeyHead = HeadsPerKeyHead;
  static constexpr int size = Size;
  static constexpr bool isOneToken = OneToken;

  SequenceShare sequence;
  int tile;
  int index;
  int count;

  INGOT_INLINE static u32 tilesOf(const SequenceShare &sequence) {
    return u32(sequence.rowCount * HeadsPerKeyHead + Size - 1) / Size;
  }
  INGOT_INLINE static int pagesOf(const SequenceShare &sequence) {
    return lesser<u32>(u32(sequence.keyCount + pageTokens - 1) / pageTokens, MostPages);
  }

  /// No tile has more splits than pages, so `index` may be past them.
  INGOT_INLINE static Split of(const SequenceShare &sequence, u32 tile, u32 index) {
    u32 tiles = tilesOf(sequence), count = 1;
    if (u32(sequence.groups) > tiles)
      count = uniform((sequence.groups - tile + tiles - 1) / tiles);
    return {sequence, int(tile), int(index), max(min(int(count), pagesOf(sequence)), 1)};
  }

  /// Where a split of this tile has its partials.
  INGOT_INLINE u32 placeOf(u32 split, u32 keyHead) const {
    return (sequence.firstGroup + tile + split * tilesOf(sequence)) * KeyHeads + keyHead;
  }

  /// The number of a query among its sequence's.
  INGOT_INLINE static u32 queryOf(const SequenceShare &sequence, int token, u32 head) {
    return (token - sequence.firstRow) * HeadsPerKeyHead + head % HeadsPerKeyHead;
  }

  /// The same for all heads, and below the step's tokens times `HeadsPerKeyHead`.
  INGOT_INLINE u32 firstQueryInStep() const {
    return sequence.firstRow * HeadsPerKeyHead + tile * Size;
  }
};

/// Gives each tile `evenSplits` workgroups. If that is 0 it gives each one, and shares out the rest
/// of `groups` by the pages that there are to read.
template <class Split, bool EarlierKeys = false>
struct SplitPlan {
  const TokenRow *rows;
  const int *starts;
  int sequences;
  int groups;
  int evenSplits;

  /// The sequence for which `isWanted` holds. If there is none, the wave ends.
  template <class IsWanted>
  INGOT_INLINE SequenceShare find(IsWanted isWanted) const {
    if (sequences == 1 || (Split::isOneToken && evenSplits != 0))
      return findDirectly(isWanted);
    float groupsPerWork = evenSplits == 0 ? spareGroupsPerWork() : 0;
    auto groupAfter = [&](u32 tiles, u32 work) {
      return int(tiles) * max(evenSplits, 1) +
             int(__builtin_fmaf(float(work), groupsPerWork, 0.5f));
    };
    u32 earlierTiles = 0, earlierWork = 0;
    INGOT_ROLLED_FOR (int first = 0; first < sequences; first += waveSize) {
      Demand own = demandOf(first + laneIndex());
      PrefixSum tiles = sumEarlierLanes(own.tiles), work = sumEarlierLanes(own.work);
      u32 tilesBefore = earlierTiles + tiles.before, workBefore = earlierWork + work.before;
      SequenceShare &share = own.sequence;
      share.firstGroup = groupAfter(tilesBefore, workBefore);
      share.groups = groupAfter(tilesBefore + own.tiles, workBefore + own.work) - share.firstGroup;
      if (bool found = own.tiles != 0 && isWanted(share); anyLane(found))
        return takeFrom(share, reduceLanes<Max, waveSize>(found ? int(laneIndex()) : 0));
      earlierTiles += tiles.total;
      earlierWork += work.total;
    }
    endWave();
    return {};
  }

private:
  struct Demand {
    SequenceShare sequence;
    u32 tiles;
    u32 work;
  };

  INGOT_INLINE SequenceShare read(u32 index) const {
    int firstRow = Split::isOneToken ? index : starts[index];
    int rowCount = Split::isOneToken ? 1 : starts[index + 1] - firstRow;
    // A sequence may have no rows.
    int position = rows[rowCount > 0 ? firstRow : 0].position;
    return {firstRow, rowCount, EarlierKeys ? max(position, 0) : position + rowCount};
  }

  INGOT_INLINE Demand demandOf(int index) const {
    // So that the sum for the most sequences fits 32 bits.
    constexpr u32 mostWork = 1 << 16, mostPages = 1 << 12;
    SequenceShare sequence = read(min(index, sequences - 1));
    u32 tiles = index < sequences ? Split::tilesOf(sequence) : 0;
    return {sequence, tiles,
            lesser(tiles * lesser<u32>(Split::pagesOf(sequence), mostPages), mostWork)};
  }

  INGOT_INLINE float spareGroupsPerWork() const {
    u32 tiles = 0, work = 0;
    INGOT_ROLLED_FOR (int first = 0; first < sequences; first += waveSize) {
      Demand own = demandOf(first + laneIndex());
      tiles += own.tiles;
      work += own.work;
    }
    return divide(float(groups - reduceLanes<Sum, waveSize>(tiles)),
                  max(float(reduceLanes<Sum, waveSize>(work)), 1.0f));
  }

  template <class IsWanted>
  INGOT_INLINE SequenceShare findDirectly(IsWanted isWanted) const {
    u32 index = 0;
    if (Split::isOneToken && sequences > 1)
      index = uniform(groupX() / (Split::tilesOf({0, 1}) * evenSplits));
    SequenceShare share = read(index);
    share.groups = evenSplits == 0 ? groups : Split::tilesOf(share) * evenSplits;
    share.firstGroup = index * share.groups;
    if (!isWanted(share))
      endWave();
    return share;
  }

  INGOT_INLINE static SequenceShare takeFrom(const SequenceShare &share, u32 lane) {
    auto take = [=](int field) { return uniform(shuffle(field, lane)); };
    return {take(share.firstRow), Split::isOneToken ? 1 : take(share.rowCount),
            take(share.keyCount), take(share.firstGroup), take(share.groups)};
  }
};

/// This workgroup's split. A workgroup that has none ends here. With `EarlierKeys`, the step
/// appends no key.
template <class Split, bool EarlierKeys = false>
INGOT_INLINE Split findSplit(const TokenRow *rows, const int *starts, int sequences, int groups,
                             int evenSplits) {
  SplitPlan<Split, EarlierKeys> plan = {rows, starts, sequences, groups, evenSplits};
  SequenceShare sequence = plan.find(
      [](const SequenceShare &share) { return groupX() - share.firstGroup < u32(share.groups); });
  u32 tiles = Split::tilesOf(sequence), own = groupX() - sequence.firstGroup, index = 0;
  if (own >= tiles)
    index = uniform(own / tiles);
  Split split = Split::of(sequence, own - index * tiles, index);
  if (split.index >= split.count)
    endWave();
  return split;
}

/// For a later launch: the first split of the tile that has this strip, which is a wave's.
template <class Split, class Layout>
INGOT_INLINE Split findSplit(const TokenRow *rows, const int *starts, int sequences, int groups,
                             int evenSplits, Layout strip) {
  static_assert(!Split::isOneToken && Layout::threads == waveSize);
  SequenceShare sequence = SplitPlan<Split>{rows, starts, sequences, groups, evenSplits}.find(
      [=](const SequenceShare &share) {
        return u32(strip.token - share.firstRow) < u32(share.rowCount);
      });
  return Split::of(sequence, Split::queryOf(sequence, strip.token, strip.head) / Split::size, 0);
}

/// Merges `Batch` splits from `first` on into `result`. Their loads are in flight together.
template <int Batch, class Layout, class PartialsOf>
INGOT_INLINE void mergeBatch(Tile<Layout> &result, PagedSoftmax &merged, PartialsOf partialsOf,
                             u32 row, int first, int count) {
  int own = first + laneIndex() % Batch;
  PagedSoftmax state = partialsOf(own)->states[row];
  Array<Tile<Layout>, Batch> results;
  INGOT_UNROLLED_FOR (int next = 0; next < Batch; ++next)
    results[next] = broadcast(result.layout, partialsOf(first + next)->results[row]);

  float factor = merged.raiseTo(reduceLanes<Max, Batch>(state.largest));
  float weight = own < count ? state.total * merged.factorFrom(state.largest) : 0;
  merged.total += reduceLanes<Sum, Batch>(weight);
  INGOT_UNROLLED_FOR (float &value : result.values[0].elements)
    value *= factor;
  INGOT_UNROLLED_FOR (int next = 0; next < Batch; ++next) {
    float share = bitCast<float>(bitsOfLane(bitCast<int>(weight), next));
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      result.values[0][element] += share * results[next].values[0][element];
  }
}

/// Merges the splits of one head, in their order.
template <class Layout, class Split, int Rows>
INGOT_INLINE Tile<Layout> combine(Layout layout, const Split &split,
                                  const Partials<Rows, Layout::width> *partials) {
  static_assert(Layout::threads == waveSize && Layout::runs == 1);
  constexpr int batch = lesser(16, 64 / Layout::run);
  // In decode the GPU waits for these few waves, which have attention's registers to spare. Without
  // fences, so many loads would spill.
  constexpr int wide =
      Split::isOneToken && keepsFences ? lesser(waveSize, 128 / Layout::run) : batch;
  u32 row = Split::queryOf(split.sequence, layout.token, layout.head) % Split::size;
  auto partialsOf = [&](int index) INGOT_INLINE_LAMBDA {
    return partials + split.placeOf(index, u32(layout.head) / Split::headsPerKeyHead);
  };
  auto nearest = [&](int index)
                     INGOT_INLINE_LAMBDA { return partialsOf(min(index, split.count - 1)); };

  if (split.count == 1)
    return broadcast(layout, partialsOf(0)->results[row]);

  PagedSoftmax merged;
  Tile<Layout> result = {layout};
  int first = 0;
  if constexpr (wide > batch) {
    INGOT_ROLLED_FOR (; first + wide <= split.count; first += wide)
      mergeBatch<wide>(result, merged, partialsOf, row, first, split.count);
  }
  INGOT_ROLLED_FOR (; first < split.count; first += batch)
    mergeBatch<batch>(result, merged, nearest, row, first, split.count);
  INGOT_UNROLLED_FOR (float &value : result.values[0].elements)
    value *= merged.normalizer();
  return result;
}

/// The last of a tile's workgroups to come here calls `body` for each of its queries, a wave at a
/// time, and can read what all have written. None waits for another.
template <class Layout, int Waves, class Body, class Split>
INGOT_INLINE void lastSplit(Body body, const Split &split, int *arrivals) {
  static_assert(Split::isOneToken && Layout::threads == waveSize);
  if (!isLastGroup(arrivals + split.firstQueryInStep() * Split::keyHeads + groupY(), split.count))
    return;
  int first = split.tile * Split::size, end = min(first + Split::size, Split::headsPerKeyHead);
  INGOT_ROLLED_FOR (int head = first + waveIndex(); head < end; head += Waves)
    body(Layout{split.sequence.firstRow, int(groupY()) * Split::headsPerKeyHead + head});
}

} // namespace dev
