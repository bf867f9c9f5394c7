// The running state of an online softmax, and the merging of the states of several splits.
#pragma once

#include "codegen/device/Strip.h"

namespace dev {

/// The score that selection gives a hidden key: half of f32's lowest value, so it is finite.
constexpr float hiddenScore = -0x1.fffffep126f;

struct alignas(8) Softmax {
  /// Starting far above `hiddenScore` gives a hidden key the weight 0 even before any key is seen.
  static constexpr float lowest = hiddenScore / 2;

  float largest = lowest;
  float total = 0;

  /// The largest weight is 2^14, not 1. As f16, weights down to 2^-28 of it are then normal
  /// numbers; the many small ones of a long context would lose their precision, or on gfx90a be
  /// flushed.
  INGOT_INLINE float weight(float score) const { return exp2((score - largest) * log2OfE + 14); }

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

/// What the splits of one token leave for `combine`. A split that saw nothing writes no sums.
template <int Heads, int Dim, int Splits>
struct alignas(16) Partials {
  float sums[Heads][Splits][Dim];
  Softmax states[Heads][Splits];
};

template <class Layout, int Splits>
INGOT_INLINE Tile<Layout> combine(Layout layout,
                                  const Partials<Layout::heads, Layout::width, Splits> *partials) {
  const Softmax *states = partials[layout.token].states[layout.head];
  Softmax merged;
  INGOT_BATCHED_FOR (int split = 0; split < Splits; ++split)
    merged.largest = max(merged.largest, states[split].largest);

  Tile<Layout> result = {layout};
  INGOT_BATCHED_FOR (int split = 0; split < Splits; ++split) {
    Softmax state = states[split];
    float weight = merged.factorFrom(state.largest);
    merged.total += weight * state.total;
    auto sums = broadcast(layout, partials[layout.token].sums[layout.head][split]);
    INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
      INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
        result.values[run][element] += state.total == 0 ? 0 : weight * sums.values[run][element];
  }
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (float &value : result.values[run].elements)
      value *= merged.normalizer();
  return result;
}

} // namespace dev
