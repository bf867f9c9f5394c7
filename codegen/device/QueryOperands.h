// Computes an attention workgroup's queries as strips, and turns them into B operands through LDS.
#pragma once

#include "codegen/device/CacheFormats.h"
#include "codegen/device/QueryTile.h"
#include "codegen/device/Tile.h"

namespace dev {

/// `T` is what the keys of `Format` are multiplied as. A query in bytes has one scale.
template <class Shape, class Format, class T>
class QueryOperands {
  using QueryStrip = typename Shape::Strip;
  static constexpr bool isBytes = sizeof(T) == 1;
  /// The padding frees the reads of bank conflicts, and holds the scale.
  static constexpr int stride = Shape::paddedDim + (isBytes || waveSize == 64 ? 16 : 8);
  static constexpr int strips = Shape::threads / QueryStrip::threads;

public:
  static constexpr int sharedBytes = Shape::queries * stride * sizeof(T);

  Array<Matrix::B<T>, Shape::slice / blockSize> blocks;
  Array<float, Matrix::lines> scales;

  /// A strip computes a few heads of one token in turn, so that they share its rope's sines.
  /// `Count` is how many queries a full tile has.
  template <int Count, class Queries, class Hook>
  INGOT_INLINE static void compute(const Queries &tile, const Hook &hook, T *shared) {
    static_assert(QueryStrip::runs == 1 &&
                  QueryStrip::threads * QueryStrip::run >= Shape::paddedDim);
    constexpr int together = headsTogether(Queries::headsPerKeyHead, Count);
    int waveFirst = waveIndex() * (waveSize / QueryStrip::threads) * together;
    INGOT_ROLLED_FOR (int first = waveFirst; first < tile.count; first += strips * together) {
      // Spare strips repeat the last queries, which are this wave's too.
      int own = first + int(laneIndex() / QueryStrip::threads) * together;
      int local = min(own, tile.count - together);
      Query query = tile.query(local);
      Array<Tile<QueryStrip>, together> heads;
      INGOT_UNROLLED_FOR (int next = 0; next < together; ++next)
        heads[next] = hook(QueryStrip{query.token, query.head + next});
      INGOT_UNROLLED_FOR (int next = 0; next < together; ++next)
        store(heads[next], shared + (local + next) * stride, runsInLockstep || own == local);
    }
  }

  INGOT_INLINE void load(const T *shared, int line, u32 query, u32 firstDim) {
    const T *row = shared + query * stride;
    INGOT_UNROLLED_FOR (int block = 0; block < blocks.size; ++block)
      blocks[block][line] = loadAligned<Matrix::Part<T>>(
          row + firstDim + block * blockSize + Matrix::part() * (blockSize / Matrix::parts));
    if constexpr (isBytes)
      scales[line] = loadAligned<float>(row + Shape::paddedDim);
  }

private:
  static constexpr int headsTogether(int heads, int count) {
    int together = greater(32 / QueryStrip::run, 1);
    while (together > 1 && (heads % together != 0 || together * strips > count))
      together /= 2;
    return Shape::paddedDim > 128 ? 1 : together;
  }

  INGOT_INLINE static void store(const Tile<QueryStrip> &head, T *row, bool writes) {
    float scale = 1;
    if constexpr (isBytes) {
      int largest = reduceLanes<Max, QueryStrip::threads>(largestMagnitudeBits(head, 0));
      scale = bitCast<float>(largest) * (1 / Format::largestByte);
      if (writes && QueryStrip::thread() == 0)
        storeAligned(row + Shape::paddedDim, scale);
    }
    INGOT_UNROLLED_FOR (int offset = 0; offset < QueryStrip::run; offset += 8) {
      u32 column = QueryStrip::column(0) + offset;
      if (!writes || column >= Shape::paddedDim)
        continue;
      if constexpr (isBytes)
        storeAligned(row + column, Format::queryBytes(octetOf(head, 0, offset), inverseOf(scale)));
      else
        storeAligned(row + column, narrowOrNaN<T>(octetOf(head, 0, offset)));
    }
  }
};

} // namespace dev
