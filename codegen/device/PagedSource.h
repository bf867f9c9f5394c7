// The source of a decoder's attention: the rows of a step, and the pages of their sequences.
#pragma once

#include "codegen/device/Attention.h"
#include "codegen/device/PagedCache.h"
#include "codegen/device/PagedQueries.h"

namespace dev {

/// `Output` is float, or Partials where there are several splits.
template <class TileShape, class QueryStrip, bool OneToken, class Hook, class Cache, class Output>
class PagedSource {
public:
  using Shape = TileShape;
  using Queries = PagedQueries<QueryStrip::heads / Cache::heads, Shape::queries>;
  using Keys = typename Cache::Keys;
  using Values = typename Cache::Values;
  using Softmax = PagedSoftmax;

  static constexpr bool isOneToken = OneToken;
  /// Most splits of a short context have no page.
  static constexpr bool isOftenEmpty = true;
  static constexpr bool inChunks = false;
  static constexpr bool mayStartAgain = false;
  static constexpr bool hooksBranch = false;
  static constexpr int registersAhead = 64;
  static constexpr int resultRun = Values::dim % 4 == 0 ? 4 : 1;

  Queries tile;
  typename Keys::Format keyFormat;
  typename Values::Format valueFormat;

  INGOT_INLINE PagedSource(Queries tile, Hook hook, Cache *cache, const int *pageTable,
                           Output *output)
      : tile(tile), hook(hook), cache(cache), pageTable(pageTable), output(output) {}

  INGOT_INLINE bool isSpare() const { return !OneToken && tile.count <= 0; }

  template <int Stride, class T>
  INGOT_INLINE void stageQueries(T *shared, int /*firstColumn*/) const {
    constexpr int count =
        OneToken ? lesser(Queries::headsPerKeyHead, Shape::queries) : Shape::queries;
    using Strips = QueryStrips<Shape, QueryStrip, typename Keys::Format, T>;
    Strips::template compute<count, Stride>(tile, hook, shared);
  }

  INGOT_INLINE static void keepWithin(KeyRange /*range*/) {}
  INGOT_INLINE int find(int index) const {
    return uniform(Cache::pageOf(pageTable, tile.slot(), index));
  }
  INGOT_INLINE int liveIn(int index) const { return tile.keyCount() - index * pageTokens; }
  INGOT_INLINE Keys keys(int page) const { return cache->keys(page, tile.keyHead()); }
  INGOT_INLINE Values values(int page) const { return cache->values(page, tile.keyHead()); }

  /// An operand that is out of range has become NaN, which is reported with the logits.
  INGOT_INLINE static void checkOperands() {}
  INGOT_INLINE static float unscaled(int /*line*/, float sum) { return sum; }
  INGOT_INLINE static float normalizer(Softmax state) { return state.normalizer(); }

  INGOT_INLINE auto resultOf(const Query &query) const {
    return into(output + (i64(query.token) * QueryStrip::heads + query.head) * Values::dim);
  }
  INGOT_INLINE Output &partialsOf(const Query &query) const { return output[query.token]; }

  INGOT_INLINE static auto into(float *head) {
    return [head](u32 column, const auto &values) INGOT_INLINE_LAMBDA {
      if (Shape::valueDim == Values::dim || column < Values::dim)
        storeAligned(head + column, values);
    };
  }

private:
  Hook hook;
  Cache *cache;
  const int *pageTable;
  Output *output;
};

/// Prefill: any number of rows a sequence, whose keys an earlier launch has appended.
template <class Shape, class QueryStrip, class Hook, class Cache>
INGOT_INLINE auto pagedSource(Hook queries, Cache *cache, const int *pageTable,
                              const TokenRow *rows, float *output, const int *starts,
                              int sequences) {
  using Source = PagedSource<Shape, QueryStrip, false, Hook, Cache, float>;
  return Source(Source::Queries::forPrefill(rows, starts, sequences), queries, cache, pageTable,
                output);
}

/// Decode: one row a sequence, whose key is in the cache.
template <class Shape, class QueryStrip, class Hook, class Cache, class Output>
INGOT_INLINE auto pagedSource(Hook queries, Cache *cache, const int *pageTable,
                              const TokenRow *rows, Output *output) {
  using Source = PagedSource<Shape, QueryStrip, true, Hook, Cache, Output>;
  return Source(Source::Queries::forDecode(rows), queries, cache, pageTable, output);
}

/// Lets decode's attention follow in the same launch: the split that will read the new token's page
/// calls `append` with the strip of its KV head.
template <class Shape, class KeyStrip, class Append>
INGOT_INLINE void appendInDecode(Append append, const TokenRow *rows) {
  KeyStrip strip = {int(groupX()), int(groupY())};
  int position = rows[strip.token].position;
  if (position < 0 || u32(position) / pageTokens / Shape::splitPages % Shape::splits != groupZ())
    return;
  if (waveIndex() == 0)
    append(strip);
  globalBarrier();
}

} // namespace dev
