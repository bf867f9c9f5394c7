// Attention's two products on the matrix unit, with a wave's queries in registers.
#pragma once

#include "codegen/device/KeyTiles.h"

namespace dev {

template <class Shape, class Source>
struct MatrixProducts {
  using Keys = KeyFetch<typename Source::Keys, Shape::keyDim, Shape::threads, Shape::byteScores>;
  using Values =
      ValueFetch<typename Source::Values, roundUp(Shape::valueDim, blockSize), Shape::threads>;
  using KeyType = typename Keys::Operand;
  using ValueType = typename Values::Operand;

  /// The padding frees the reads of bank conflicts, and holds the one scale of a query in bytes.
  static constexpr int queryStride = Shape::keyDim + (Shape::byteScores || waveSize == 64 ? 16 : 8);
  static constexpr int valueOffset = Shape::sharedTile ? 0 : Keys::sharedBytes;
  static constexpr int sharedBytes =
      greater(greater(Keys::sharedBytes, valueOffset + Values::sharedBytes),
              int(Shape::queries * queryStride * sizeof(KeyType)));
  static constexpr int resultRun = Values::resultRun;

  Array<Matrix::C<f16>, Shape::valueSlice / matrixSize> sums = {};

  /// The element, among 16, that a group's sum stands for.
  static constexpr u32 elementOf(u32 group, u32 sum) {
    return Values::elementOf(Matrix::row(group, sum));
  }

  INGOT_INLINE static KeyType *sharedKeys() { return reinterpret_cast<KeyType *>(sharedTiles()); }
  INGOT_INLINE static ValueType *sharedValues() {
    return reinterpret_cast<ValueType *>(sharedTiles() + valueOffset);
  }

  /// The queries pass through the buffers of the keys and values.
  INGOT_INLINE void loadQueries(Source &source, int firstColumn) {
    source.template stageQueries<queryStride>(sharedKeys(), firstColumn);
    barrier();
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line) {
      const KeyType *row =
          sharedKeys() + source.tile.nearest(Shape::localQuery(line)) * queryStride;
      INGOT_UNROLLED_FOR (int block = 0; block < queries.size; ++block)
        queries[block][line] =
            loadAligned<Matrix::Part<KeyType>>(row + Shape::firstOfKey() + block * blockSize +
                                               Matrix::part() * (blockSize / Matrix::parts));
      if constexpr (Shape::byteScores)
        queryScales[line] = loadAligned<float>(row + Shape::keyDim);
    }
    barrier();
  }

  INGOT_INLINE Scores multiplyKeys(Scores scores) const {
    INGOT_UNROLLED_FOR (int block = 0; block < queries.size; ++block)
      INGOT_UNROLLED_FOR (int half = 0; half < 2; ++half)
        scores[half] = addProducts(scores[half], half, block);
    if constexpr (Shape::byteScores) {
      INGOT_UNROLLED_FOR (auto &half : scores.elements)
        INGOT_UNROLLED_FOR (int index = 0; index < lines * depth; ++index)
          half[index] *= queryScales[index / depth];
    }
    return scores;
  }

  INGOT_INLINE void multiplyValues(const KeyWeights<ValueType> &own) {
    Matrix::B<ValueType> weights;
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line)
      weights[line] = toPart(own[line]);
    INGOT_UNROLLED_FOR (int index = 0; index < sums.size; ++index) {
      auto values = Values::operand(sharedValues(), Shape::firstOfValue() / blockSize, index);
      sums[index] = Matrix::multiply(values, weights, sums[index]);
      // Left alone, the compiler reads all operands ahead, and may spill.
      if (index % 4 == 3)
        schedulingFence();
    }
  }

private:
  static constexpr int lines = Matrix::lines;
  static constexpr int depth = Matrix::depth;

  INGOT_INLINE static u8 *sharedTiles() {
    alignas(16) INGOT_SHARED u8 bytes[sharedBytes];
    return bytes;
  }

  INGOT_INLINE static u32 firstBlock() { return Shape::firstOfKey() / blockSize; }

  INGOT_INLINE Matrix::C<f16> addProducts(Matrix::C<f16> scores, int half, int block) const {
    auto keys = Keys::operand(sharedKeys(), half, firstBlock(), block);
    if constexpr (Keys::hasScales) {
      auto products = Matrix::multiply(keys, queries[block], Matrix::C<i8>());
      auto scales =
          loadAligned<Array<float, depth>>(Keys::scalesOf(sharedKeys(), firstBlock() + block) +
                                           (Matrix::group() * 2 + half) * depth);
      INGOT_UNROLLED_FOR (int index = 0; index < lines * depth; ++index)
        scores[index] += float(products[index]) * scales[index % depth];
      return scores;
    } else {
      return Matrix::multiply(keys, queries[block], scores);
    }
  }

  /// Where a lane's B operand has all 32 keys, the two groups exchange their halves.
  template <class Half>
  INGOT_INLINE static Matrix::Part<ValueType> toPart(Half own) {
    if constexpr (sizeof(Half) == sizeof(Matrix::Part<ValueType>)) {
      return own;
    } else {
      auto words = bitCast<Array<u32, depth>>(own);
      Array<u32, 2 * depth> whole;
      INGOT_UNROLLED_FOR (int word = 0; word < depth; ++word) {
        u32 other = shuffleXor<Matrix::groupStride>(words[word]);
        whole[word] = Matrix::group() == 0 ? words[word] : other;
        whole[depth + word] = Matrix::group() == 0 ? other : words[word];
      }
      return bitCast<Matrix::Part<ValueType>>(whole);
    }
  }

  Array<Matrix::B<KeyType>, Shape::keySlice / blockSize> queries;
  Array<float, lines> queryScales;
};

} // namespace dev
