// Attention's two products in f32, by multiply-adds. A lane has the scores and as many sums as the
// matrix unit would give it. The queries stay in LDS, and values lie there as keys do.
#pragma once

#include "codegen/device/DenseProduct.h"
#include "codegen/device/KeyTiles.h"

namespace dev {

template <class Shape, class Source>
struct FloatProducts {
  using Keys = KeyFetch<typename Source::Keys, Shape::keyDim, Shape::threads, false>;
  using Values =
      KeyFetch<typename Source::Values, roundUp(Shape::valueDim, blockSize), Shape::threads, false>;

  static constexpr int valueOffset = Shape::sharedTile ? 0 : Keys::sharedBytes;
  static constexpr int queryOffset = greater(Keys::sharedBytes, valueOffset + Values::sharedBytes);
  static constexpr int sharedBytes = queryOffset + Shape::queries * Keys::rowStride * sizeof(float);
  static constexpr int resultRun = 4;

  Array<Matrix::C<f16>, Shape::valueSlice / matrixSize> sums = {};

  /// The element, among 16, that a group's sum stands for.
  static constexpr u32 elementOf(u32 group, u32 sum) { return group * depth + sum; }

  INGOT_INLINE static float *sharedKeys() { return sharedAt(0); }
  INGOT_INLINE static float *sharedValues() { return sharedAt(valueOffset); }

  /// The barrier after the keys' store covers the queries too.
  INGOT_INLINE void loadQueries(Source &source, int firstColumn) {
    source.template stageQueries<Keys::rowStride>(sharedAt(queryOffset), firstColumn);
  }

  INGOT_INLINE static Scores multiplyKeys(Scores scores) {
    Array<Array<float, 2 * depth>, lines> own;
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line)
      INGOT_UNROLLED_FOR (int key = 0; key < 2 * depth; ++key)
        own[line][key] = scores[key / depth][line * depth + key % depth];
    addFloatProducts<Shape::keySlice>(
        own,
        [](int line) INGOT_INLINE_LAMBDA {
          return sharedAt(queryOffset) + Shape::localQuery(line) * Keys::rowStride +
                 Shape::firstOfKey();
        },
        [](int key) INGOT_INLINE_LAMBDA {
          return Keys::rowOfKey(sharedKeys(), Matrix::group(), key) + Shape::firstOfKey();
        });
    INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line)
      INGOT_UNROLLED_FOR (int key = 0; key < 2 * depth; ++key)
        scores[key / depth][line * depth + key % depth] = own[line][key];
    return scores;
  }

  /// The groups take turns to hand out the weights of their keys.
  INGOT_INLINE void multiplyValues(const KeyWeights<float> &own) {
    u32 firstLane = laneIndex() - Matrix::group() * Matrix::groupStride;
    const float *first = sharedValues() + Shape::firstOfValue() + elementOf(Matrix::group(), 0);
    INGOT_ROLLED_FOR (u32 group = 0; group < matrixSize / depth; ++group) {
      INGOT_UNROLLED_FOR (int key = 0; key < 2 * depth; ++key) {
        Array<float, lines> weights;
        INGOT_UNROLLED_FOR (int line = 0; line < lines; ++line)
          weights[line] = shuffle(float(own[line][key]), firstLane + group * Matrix::groupStride);
        addValue(Values::rowOfKey(first, group, key), weights);
      }
    }
  }

private:
  static constexpr int lines = Matrix::lines;
  static constexpr int depth = Matrix::depth;

  INGOT_INLINE static float *sharedAt(int offset) {
    alignas(16) INGOT_SHARED u8 bytes[sharedBytes];
    return reinterpret_cast<float *>(bytes + offset);
  }

  INGOT_INLINE void addValue(const float *value, const Array<float, lines> &weights) {
    INGOT_UNROLLED_FOR (int index = 0; index < sums.size; ++index) {
      auto run = loadAligned<Vec<float, depth>>(value + index * matrixSize);
      Matrix::C<f16> elements, factors;
      INGOT_UNROLLED_FOR (int sum = 0; sum < lines * depth; ++sum) {
        elements[sum] = run[sum % depth];
        factors[sum] = weights[sum / depth];
      }
      sums[index] += elements * factors;
      // Left alone, the compiler reads all values ahead, and spills.
      anchor(sums[index]);
    }
    schedulingFence();
  }
};

} // namespace dev
