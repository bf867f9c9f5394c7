// The running state of an online softmax, and the merging of the states of several splits.
#pragma once

#include "codegen/device/Strip.h"

namespace dev {

/// The score that selection gives a hidden key: half of f32's lowest value, so it is finite.
constexpr float hiddenScore = -0x1.fffffep126f;

/// With `WholeRange` only -inf hides a key, and every finite score counts, down to the lowest.
/// With `LargeWeights` they suit f16. Without, none exceeds 1, so that values may have any size.
template <bool WholeRange, bool LargeWeights>
struct alignas(8) OnlineSoftmax {
  static constexpr float hidden = WholeRange ? -__builtin_inff() : hiddenScore;
  /// Starting far above `hidden` gives a hidden key the weight 0 even before any key is seen.
  static constexpr float lowest = WholeRange ? -__FLT_MAX__ : hiddenScore / 2;

  float largest = lowest;
  float total = 0;

  /// How far a score may exceed `largest`, which therefore need not follow every new maximum.
  static constexpr float headroom = LargeWeights ? 4 : 0;

  /// A score of `largest` weighs 2^10, not 1, which with the headroom nearly fills f16's range.
  /// Weights down to 2^-24 of it are then normal numbers; the many small ones of a long context
  /// would lose their precision, or on gfx90a be flushed.
  static constexpr float unitExponent = LargeWeights ? 10 : 0;

  INGOT_INLINE float weight(float score) const {
    return exp2((score - largest) * log2OfE + unitExponent);
  }

  /// Returns the weights of two scores less `largest` as `T`, and adds them to the total. Weights
  /// in f16 are added as they were rounded, so a bias in that rounding cancels.
  template <class T>
  INGOT_INLINE Vec<T, 2> addWeights(Vec<float, 2> excess) {
    Vec<float, 2> exponents = excess * log2OfE + unitExponent;
    float first = exp2(exponents[0]), second = exp2(exponents[1]);
    if constexpr (isSame<T, f16>) {
      HalfPair weights = packHalves(first, second);
      total = dot2(weights, HalfPair(f16(1)), total);
      return weights;
    } else {
      total += first + second;
      return {narrow<T>(first), narrow<T>(second)};
    }
  }

  /// Converts weights that were relative to the maximum `earlier`.
  INGOT_INLINE float factorFrom(float earlier) const { return exp(earlier - largest); }

  /// Returns the factor by which weights given so far must be multiplied.
  INGOT_INLINE float raiseTo(float score) {
    float before = largest;
    largest = max(largest, score);
    float factor = factorFrom(before);
    total *= factor;
    return factor;
  }

  /// A query that saw nothing gives zeros.
  INGOT_INLINE float normalizer() const { return total == 0 ? 0 : reciprocal(total); }
};

using PagedSoftmax = OnlineSoftmax<false, true>;

/// What the splits of one token leave for `combine`. A split that saw nothing writes no sums.
template <int Heads, int Dim, int Splits>
struct alignas(16) Partials {
  float sums[Heads][Splits][Dim];
  PagedSoftmax states[Heads][Splits];
};

/// The lanes of a head share out the splits' weights. Sums are read only up to the last live split.
template <class Layout, int Splits>
INGOT_INLINE Tile<Layout> combine(Layout layout,
                                  const Partials<Layout::heads, Layout::width, Splits> *partials) {
  constexpr int lanes = lesser(lesser(Layout::threads, waveSize), Splits);
  constexpr int batch = lesser(lanes, Layout::runs * Layout::run > 2 ? 8 : 16);
  u32 lane = laneIndex() % lanes;
  Array<PagedSoftmax, Splits / lanes> states;
  PagedSoftmax merged;
  INGOT_UNROLLED_FOR (int round = 0; round < states.size; ++round) {
    states[round] = partials[layout.token].states[layout.head][round * lanes + lane];
    merged.largest = max(merged.largest, states[round].largest);
  }
  merged.largest = reduceLanes<Max, lanes>(merged.largest);

  Tile<Layout> result = {layout};
  INGOT_UNROLLED_FOR (int round = 0; round < states.size; ++round) {
    float own = states[round].total == 0 ? 0 : merged.factorFrom(states[round].largest);
    merged.total += own * states[round].total;
    INGOT_ROLLED_FOR (u32 first = 0; anyLane(own != 0 && lane >= first); first += batch) {
      INGOT_UNROLLED_FOR (int next = 0; next < batch; ++next) {
        float weight = shuffle(own, laneIndex() - lane + first + next);
        auto sums = broadcast(
            layout, partials[layout.token].sums[layout.head][round * lanes + first + next]);
        INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
          INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
            result.values[run][element] += weight * (weight == 0 ? 0 : sums.values[run][element]);
      }
    }
  }
  merged.total = reduceLanes<Sum, lanes>(merged.total);
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (float &value : result.values[run].elements)
      value *= merged.normalizer();
  return result;
}

} // namespace dev
