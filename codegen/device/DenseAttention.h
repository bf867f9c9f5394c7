// Fused attention over computed keys and values, with an online softmax.
//
// As over a paged cache, both products are transposed, so that a lane's scores belong to one query
// and become the second product's B operand without leaving registers.
#pragma once

#include "codegen/device/DenseProduct.h"
#include "codegen/device/Softmax.h"

namespace dev {

/// Adds the products of 16 rows of `a` and this wave's rows of `b`.
template <class T, int RowsOfA, int Depth>
INGOT_INLINE Matrix::C<f16> multiplyTiles(const OperandTile<T, RowsOfA, Depth> &a, int firstRow,
                                          const OperandTile<T, denseColumns, Depth> &b,
                                          Matrix::C<f16> sum) {
  if constexpr (isSame<T, float>) {
    auto sums = bitCast<Array<Array<float, Matrix::depth>, Matrix::lines>>(sum);
    addFloatProducts<Depth>(
        sums,
        [&](int line) INGOT_INLINE_LAMBDA {
          return b.values[waveIndex() * matrixSize + Matrix::column(line)];
        },
        [&](int element) INGOT_INLINE_LAMBDA {
          return a.values[firstRow + Matrix::row(Matrix::group(), element)];
        });
    return bitCast<Matrix::C<f16>>(sums);
  } else {
    INGOT_UNROLLED_FOR (int column = 0; column < Depth; column += blockSize)
      sum = Matrix::multiply(a.asA(firstRow, column), b.asB(column), sum);
    return sum;
  }
}

/// Rounds a workgroup's queries, keys or values, and knows if f16 was too narrow for them.
template <class T>
struct OperandRounding {
  /// A power of two.
  float gain = 1;
  int largest = 0;

  INGOT_INLINE Octet<T> round(Octet<float> octet) {
    if constexpr (isSame<T, f16>) {
      INGOT_UNROLLED_FOR (int offset = 0; offset < 8; ++offset)
        largest = max(largest, magnitudeBits(octet[offset]));
    }
    return narrowOrNaN<T>(octet * gain);
  }

  INGOT_INLINE float inverse() const {
    return bitCast<float>(2 * bitCast<int>(1.0f) - bitCast<int>(gain));
  }

  INGOT_INLINE bool overflowed() const {
    return largest >= bitCast<int>(65520.0f) && largest <= bitCast<int>(__builtin_inff());
  }

  /// If elements that matter may have been denormal, picks the gain that puts the largest near
  /// 2^14. The whole workgroup calls this.
  INGOT_INLINE bool liftIfSmall() {
    int ofAll = uniform(reduceThreads<Max, denseWaves * waveSize>(largest));
    bool isSmall = ofAll != 0 && ofAll < bitCast<int>(0x1p-5f);
    if (isSmall)
      gain = bitCast<float>(min(2 * 127 + 14 - (ofAll >> 23), 253) << 23);
    return isSmall;
  }
};

/// A wave's softmax states and sums, for its 16 queries and `Slice` columns of the values.
template <class T, int Slice>
struct DenseSums {
  static constexpr int depth = Matrix::depth;
  static constexpr int groups = matrixSize / depth;
  static constexpr int ownKeys = 2 * depth;
  using Scores = Array<Matrix::C<f16>, 2>;

  Array<Softmax, Matrix::lines> states;
  Array<Matrix::C<f16>, Slice / matrixSize> sums = {};

  /// A hidden key's score is -inf, and every finite score counts, down to the lowest.
  INGOT_INLINE DenseSums() {
    INGOT_UNROLLED_FOR (Softmax &state : states.elements)
      state.largest = -__FLT_MAX__;
  }

  /// Only f16 needs weights above 1, with which the sums of large values would overflow.
  INGOT_INLINE static float weightOf(const Softmax &state, float score) {
    return isSame<T, f16> ? state.weight(score) : exp(score - state.largest);
  }

  /// The row of A in which to put a key, so that a lane's scores are those of consecutive keys.
  static constexpr u32 rowOfKey(u32 key) {
    return key % ownKeys / depth * matrixSize + Matrix::row(key / ownKeys, key % depth);
  }

  /// Where a lane's B operand has all 32 keys, the two groups exchange their halves.
  INGOT_INLINE static Matrix::Part<T> toPart(Vec<T, ownKeys> own) {
    if constexpr (sizeof(own) == sizeof(Matrix::Part<T>)) {
      return own;
    } else {
      using Words = Array<u32, depth>;
      auto mine = bitCast<Words>(own);
      Array<Words, 2> halves;
      INGOT_UNROLLED_FOR (int word = 0; word < depth; ++word) {
        u32 theirs = shuffleXor<Matrix::groupStride>(mine[word]);
        halves[0][word] = Matrix::group() == 0 ? mine[word] : theirs;
        halves[1][word] = Matrix::group() == 0 ? theirs : mine[word];
      }
      return bitCast<Matrix::Part<T>>(halves);
    }
  }

  /// `scoreOf(line, key, product)` takes a key of this tile.
  template <class ScoreOf, class Values>
  INGOT_INLINE void add(const Scores &products, ScoreOf scoreOf, const Values &values) {
    Array<Vec<T, ownKeys>, Matrix::lines> weights;
    INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
      Array<float, ownKeys> scores;
      float largest = -__builtin_inff();
      INGOT_UNROLLED_FOR (int key = 0; key < ownKeys; ++key) {
        scores[key] = scoreOf(line, int(Matrix::group()) * ownKeys + key,
                              float(products[key / depth][line * depth + key % depth]));
        largest = max(largest, scores[key]);
      }
      float factor = states[line].raiseTo(reduceLanes<Max, groups, Matrix::groupStride>(largest));
      INGOT_UNROLLED_FOR (auto &sum : sums.elements)
        INGOT_UNROLLED_FOR (int element = 0; element < depth; ++element)
          sum[line * depth + element] *= factor;

      INGOT_UNROLLED_FOR (int key = 0; key < ownKeys; ++key) {
        float weight = weightOf(states[line], scores[key]);
        states[line].total += weight;
        weights[line][key] = narrow<T>(weight);
      }
    }

    if constexpr (isSame<T, float>) {
      INGOT_SHARED OperandTile<float, denseColumns, blockSize> shared;
      INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line)
        storeAligned(shared.values[waveIndex() * matrixSize + Matrix::column(line)] +
                         Matrix::group() * ownKeys,
                     weights[line]);
      barrier();
      INGOT_UNROLLED_FOR (int tile = 0; tile < sums.size; ++tile)
        sums[tile] = multiplyTiles(values, tile * matrixSize, shared, sums[tile]);
    } else {
      Matrix::B<T> operand;
      INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line)
        operand[line] = toPart(weights[line]);
      INGOT_UNROLLED_FOR (int tile = 0; tile < sums.size; ++tile) {
        sums[tile] = Matrix::multiply(values.asA(tile * matrixSize, 0), operand, sums[tile]);
        // Otherwise the last product may move into the branch around a store.
        anchor(sums[tile]);
      }
    }
  }

  /// Calls `take(column, result)` for this lane's part of one query.
  template <class Take>
  INGOT_INLINE void finish(int line, float sink, float ifEmpty, Take take) const {
    Softmax state = states[line];
    state.total = reduceLanes<Sum, groups, Matrix::groupStride>(state.total);
    float factor = state.raiseTo(sink);
    state.total += weightOf(state, sink);
    factor *= state.total == 0 ? ifEmpty : reciprocal(state.total);
    INGOT_UNROLLED_FOR (int tile = 0; tile < sums.size; ++tile)
      INGOT_UNROLLED_FOR (int element = 0; element < depth; ++element)
        take(tile * matrixSize + int(Matrix::group()) * depth + element,
             sums[tile][line * depth + element] * factor);
  }
};

/// The grid has tiles of queries and then heads in x, and slices of the values in y. A key that is
/// longer than `Chunk` is multiplied a chunk at a time, and the queries are then read again.
/// A workgroup whose operands turn out too small for f16 starts again, and scales them.
template <class T, int Chunk, int Slice, bool Bare, class Query, class Key, class Value,
          class First, class End, class Score, class Sink, class Output>
INGOT_INLINE void denseAttention(Query query, Key key, Value value, First firstSeen, End endSeen,
                                 Score score, Sink sink, Output output, int queries, int keySize,
                                 int valueSize, int *faults, int fault) {
  using Sums = DenseSums<T, Slice>;
  INGOT_SHARED OperandTile<T, denseColumns, Chunk> queryTile;
  INGOT_SHARED OperandTile<T, blockSize, Chunk> keyTile;
  INGOT_SHARED OperandTile<T, Slice, blockSize> valueTile;
  u32 tiles = u32(queries - 1) / denseColumns + 1;
  int head = groupX() / tiles, firstQuery = groupX() % tiles * denseColumns;
  int firstColumn = valueSize <= Slice ? 0 : groupY() * Slice;
  int lastQuery = min(firstQuery + denseColumns, queries) - 1;
  int begin = max(firstSeen(head, firstQuery), 0), end = endSeen(head, lastQuery);
  auto queryOf = [&](int line) {
    return firstQuery + int(waveIndex() * matrixSize + Matrix::column(line));
  };

  Sums sums;
  OperandRounding<T> ofQueries, ofKeys, ofValues;
  auto addKeys = [&](int firstKey) INGOT_INLINE_LAMBDA {
    stageBlock<blockSize, Slice>(
        end - firstKey, valueSize - firstColumn,
        [&](int row, int column)
            INGOT_INLINE_LAMBDA { return value(head, firstKey + row, firstColumn + column); },
        [&](int row, int column, Octet<float> octet) {
          Octet<T> rounded = ofValues.round(octet);
          INGOT_UNROLLED_FOR (int offset = 0; offset < 8; ++offset)
            valueTile.values[rowOfA(column + offset)][row] = rounded[offset];
        });

    typename Sums::Scores products = {};
    INGOT_ROLLED_FOR (int first = 0; first == 0 || first < keySize; first += Chunk) {
      if (first > 0)
        barrier();
      if (firstKey == begin || keySize > Chunk)
        stageBlock<denseColumns, Chunk>(
            queries - firstQuery, keySize - first,
            [&](int row, int column)
                INGOT_INLINE_LAMBDA { return query(head, firstQuery + row, first + column); },
            [&](int row, int column, Octet<float> octet) {
              storeAligned(queryTile.values[row] + column, ofQueries.round(octet));
            });
      stageBlock<blockSize, Chunk>(
          end - firstKey, keySize - first,
          [&](int row, int column)
              INGOT_INLINE_LAMBDA { return key(head, firstKey + row, first + column); },
          [&](int row, int column, Octet<float> octet) {
            storeAligned(keyTile.values[Sums::rowOfKey(row)] + column, ofKeys.round(octet));
          });
      barrier();
      INGOT_UNROLLED_FOR (int half = 0; half < 2; ++half)
        products[half] = multiplyTiles(keyTile, half * matrixSize, queryTile, products[half]);
    }

    // Otherwise a product may move into a branch of the mask, which not every lane takes.
    INGOT_UNROLLED_FOR (auto &product : products.elements)
      anchor(product);

    // The hook may index tensors, so it gets only queries and keys that exist.
    auto scoreOf = [&](int line, int local, float product) INGOT_INLINE_LAMBDA {
      float changed = score(head, min(queryOf(line), lastQuery), min(firstKey + local, end - 1),
                            product * (ofQueries.inverse() * ofKeys.inverse()));
      return firstKey + local < end ? changed : -__builtin_inff();
    };
    sums.add(products, scoreOf, valueTile);
    barrier();
  };

  INGOT_ROLLED_FOR (bool isLast = !isSame<T, f16>;; isLast = true) {
    INGOT_ROLLED_FOR (int firstKey = begin; firstKey < end; firstKey += blockSize)
      addKeys(firstKey);
    if (isLast || ofQueries.liftIfSmall() + ofKeys.liftIfSmall() + ofValues.liftIfSmall() == 0)
      break;
    sums = Sums();
  }
  if (ofQueries.overflowed() || ofKeys.overflowed() || ofValues.overflowed())
    reportFault(faults, fault);

  INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line)
    sums.finish(line, sink(head), Bare ? __builtin_nanf("") : 0,
                [&](int column, float result) INGOT_INLINE_LAMBDA {
                  if (queryOf(line) <= lastQuery && firstColumn + column < valueSize)
                    output(head, queryOf(line), firstColumn + column, result * ofValues.inverse());
                });
}

} // namespace dev
