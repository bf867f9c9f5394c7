// The source of a decoder's attention: the rows of a step, and the pages of their sequences.
#pragma once

#include "codegen/device/Attention.h"
#include "codegen/device/PagedCache.h"
#include "codegen/device/PagedQueries.h"
#include "codegen/device/Splits.h"

namespace dev {

template <class TileShape, class QueryStrip, class Hook, class Split, class Cache, class Partials>
class PagedSource {
public:
  using Shape = TileShape;
  using Queries = PagedQueries<Split::headsPerKeyHead, Shape::queries>;
  using Keys = typename Cache::Keys;
  using Values = typename Cache::Values;
  using Softmax = PagedSoftmax;

  static constexpr bool isOneToken = Split::isOneToken;
  /// A row of padding has no page, and a mask may leave a split none.
  static constexpr bool isOftenEmpty = true;
  static constexpr bool inChunks = false;
  static constexpr bool mayStartAgain = false;
  static constexpr bool hooksBranch = false;
  static constexpr int registersAhead = 64;
  static constexpr int resultRun = Values::dim % 4 == 0 ? 4 : 1;

  Queries tile;
  typename Keys::Format keyFormat;
  typename Values::Format valueFormat;

  /// With an `output`, results go straight there.
  INGOT_INLINE PagedSource(Hook hook, const Split &own, Cache *cache, const int *pageTable,
                           const TokenRow *rows, Partials *partials, float *output)
      : tile{{own.sequence.rowCount, own.tile},
             rows,
             own.sequence.firstRow,
             own.sequence.keyCount,
             uniform(rows[own.sequence.firstRow].slot)},
        hook(hook), own(own), cache(cache), pageTable(pageTable), partials(partials),
        output(output) {}

  INGOT_INLINE int split() const { return own.index; }
  INGOT_INLINE int splits() const { return own.count; }

  template <int Stride, class T>
  INGOT_INLINE void stageQueries(T *shared, int /*firstColumn*/) const {
    constexpr int count =
        isOneToken ? lesser(Queries::headsPerKeyHead, Shape::queries) : Shape::queries;
    using Strips = QueryStrips<Shape, QueryStrip, typename Keys::Format, T>;
    Strips::template compute<count, Stride>(tile, hook, shared);
  }

  INGOT_INLINE static void keepWithin(KeyRange /*range*/) {}
  INGOT_INLINE int find(int index) const {
    return uniform(Cache::pageOf(pageTable, tile.slot, index));
  }
  INGOT_INLINE int findInLanes(int index) const {
    anchor(index);
    return Cache::pageOf(pageTable, tile.slot, index);
  }
  INGOT_INLINE int liveIn(int index) const { return tile.keyCount() - index * pageTokens; }
  INGOT_INLINE Keys keys(int page) const { return cache->keys(page, tile.keyHead()); }
  INGOT_INLINE Values values(int page) const { return cache->values(page, tile.keyHead()); }

  /// An operand that is out of range has become NaN, which is reported with the logits.
  INGOT_INLINE static void checkOperands() {}
  INGOT_INLINE static float unscaled(int /*line*/, float sum) { return sum; }
  INGOT_INLINE static float normalizer(Softmax state) { return state.normalizer(); }

  INGOT_INLINE void keepState(u32 local, Softmax state) const {
    if (!output)
      ownPartials().states[local] = state;
  }

  INGOT_INLINE auto resultOf(const Query & /*query*/, u32 local) const {
    // Counted from the tile's first token, an offset fits 32 bits.
    constexpr u32 sharing = Queries::headsPerKeyHead, heads = QueryStrip::heads;
    u32 token = u32(tile.first) / sharing, skipped = output ? heads - sharing : 0;
    u32 place = local + (output ? u32(tile.first) % sharing : 0);
    i64 firstRow = i64(tile.firstRow + token) * heads + tile.keyHead() * sharing;
    float *first = output ? output + firstRow * Values::dim : ownPartials().results[0];
    return [first, row = place + place / sharing * skipped](u32 column, const auto &values)
               INGOT_INLINE_LAMBDA {
                 if (Shape::valueDim == Values::dim || column < Values::dim)
                   storeAligned(first + (row * Values::dim + column), values);
               };
  }

private:
  INGOT_INLINE Partials &ownPartials() const {
    return partials[own.placeOf(own.index, tile.keyHead())];
  }

  Hook hook;
  Split own;
  Cache *cache;
  const int *pageTable;
  Partials *partials;
  float *output;
};

/// If `isDirect` is not 0, no tile has a second split, and results go to `output`.
template <class Shape, class QueryStrip, class Hook, class Split, class Cache, class Partials>
INGOT_INLINE auto pagedSource(Hook queries, const Split &split, Cache *cache, const int *pageTable,
                              const TokenRow *rows, Partials *partials, float *output = nullptr,
                              int isDirect = 0) {
  static_assert(Split::size == Shape::queries);
  return PagedSource<Shape, QueryStrip, Hook, Split, Cache, Partials>(
      queries, split, cache, pageTable, rows, partials, isDirect != 0 ? output : nullptr);
}

/// Lets decode's attention follow in the same launch: the split that will read the new token's page
/// calls `append` with the strip of its KV head.
template <class KeyStrip, class Append, class Split>
INGOT_INLINE void appendInDecode(Append append, const Split &split) {
  int position = split.sequence.keyCount - 1;
  if (position < 0 || uniform(u32(position) / pageTokens % split.count) != split.index)
    return;
  if (waveIndex() == 0)
    append(KeyStrip{split.sequence.firstRow, int(groupY())});
  globalBarrier();
}

} // namespace dev
