// The layout in which consecutive threads hold one row or one head, and the operations along it.
#pragma once

#include "codegen/device/Batch.h"
#include "codegen/device/Reduce.h"
#include "codegen/device/Tile.h"

namespace dev {

/// One of a token's `Heads` heads of `Width` elements; a whole row is a token's only head.
/// `Threads` is a power of two within a wave, or else the whole workgroup.
template <int Heads, int Width, int Threads, int Run>
struct Strip {
  static constexpr int heads = Heads;
  static constexpr int width = Width;
  static constexpr int threads = Threads;
  static constexpr int run = Run;
  static constexpr int runs = ceilDivide(Width, Threads *Run);

  int token;
  int head;

  /// The strip of a grid that covers `tokens` tokens in x. Spare threads repeat the last strip.
  template <int GroupThreads>
  INGOT_INLINE static Strip ofGrid(int tokens) {
    u32 index = groupX();
    if constexpr (GroupThreads > Threads)
      index = lesser<u32>(index * (GroupThreads / Threads) + threadIndex() / Threads,
                          tokens * Heads - 1);
    return {int(index / Heads), int(index % Heads)};
  }

  /// The row of a grid that has one token for each y.
  INGOT_INLINE static Strip ofGridRow() { return {int(groupY()), 0}; }

  INGOT_INLINE static u32 thread() { return threadIndex() % Threads; }
  INGOT_INLINE static u32 column(int index) { return (index * Threads + thread()) * Run; }
  INGOT_INLINE static bool hasRow(int /*index*/) { return true; }
  INGOT_INLINE i64 rowOffset(int /*index*/) const { return (i64(token) * Heads + head) * Width; }
};

/// Reads row `rows[token]`.
template <class Layout>
INGOT_INLINE Tile<Layout> gather(Layout layout, const float *tensor, const int *rows) {
  return {layout, load(Layout{rows[layout.token], layout.head}, tensor).values};
}

template <class Layout>
INGOT_INLINE Tile<Layout> broadcastHeads(Layout layout, const float *matrix) {
  return {layout, load(Layout{0, layout.head}, matrix).values};
}

template <class Layout, class Table>
INGOT_INLINE Tile<Layout> embedPosition(Layout layout, const Table *table, const TokenRow *rows) {
  // A padding row's position is negative.
  TokenRow row = {max(rows[layout.token].position, 0)};
  return {layout, embed(Layout{0, layout.head}, table, &row).values};
}

template <class Layout>
INGOT_INLINE Tile<Layout> imageRows(Tile<Layout> tile, const float *images, const TokenRow *rows) {
  if (int row = rows[tile.layout.token].imageRow; row >= 0)
    tile.values = load(Layout{row, 0}, images).values;
  return tile;
}

template <class Layout, class Wide, class T>
INGOT_INLINE void storeOnce(const Tile<Layout, Wide> &tile, T *tensor) {
  if (groupX() == 0)
    store(tile, tensor);
}

template <class Layout>
INGOT_INLINE float totalOf(const Tile<Layout> &tile) {
  float sum = 0;
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (float value : tile.values[run].elements)
      sum += value;
  return reduceThreads<Sum, Layout::threads>(sum);
}

template <class Layout>
INGOT_INLINE Tile<Layout> sumStrip(Tile<Layout> tile) {
  float total = totalOf(tile);
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      if (holds(tile.layout, run, element))
        tile.values[run][element] = total;
  return tile;
}

template <class Layout>
INGOT_INLINE Tile<Layout> center(Tile<Layout> tile) {
  float mean = totalOf(tile) * (1.0f / Layout::width);
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      if (holds(tile.layout, run, element))
        tile.values[run][element] -= mean;
  return tile;
}

template <class Layout>
INGOT_INLINE Tile<Layout> rmsNorm(Tile<Layout> tile, const Tile<Layout> &weight, float epsilon) {
  float squares = 0;
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (float value : tile.values[run].elements)
      squares += value * value;
  squares = reduceThreads<Sum, Layout::threads>(squares);
  float factor = rsqrt(squares * (1.0f / Layout::width) + epsilon);
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int element = 0; element < Layout::run; ++element)
      tile.values[run][element] *= factor * weight.values[run][element];
  return tile;
}

/// One stage of a Hadamard transform for each stride from `Stride` up to `Size`.
template <int Size, int Stride, int Run>
INGOT_INLINE void butterflies(Array<float, Run> &values) {
  if constexpr (Stride < Size) {
    Array<float, Run> before = values;
    INGOT_UNROLLED_FOR (int element = 0; element < Run; ++element) {
      float own = before[element];
      if constexpr (Stride < Run)
        values[element] = before[element ^ Stride] + (element & Stride ? -own : own);
      else
        values[element] = shuffleXor<Stride / Run>(own) + (laneIndex() & Stride / Run ? -own : own);
    }
    butterflies<Size, Stride * 2>(values);
  }
}

template <int Size, class Layout>
INGOT_INLINE Tile<Layout> hadamard(Tile<Layout> tile) {
  static_assert(Size <= Layout::run * waveSize, "a transform stays within a wave");
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
    butterflies<Size, 1>(tile.values[run]);
    INGOT_UNROLLED_FOR (float &value : tile.values[run].elements)
      value *= 1 / __builtin_sqrtf(Size);
  }
  return tile;
}

/// The element `Offset` places further along the strip.
template <int Offset, int Run>
INGOT_INLINE float neighbour(const Array<float, Run> &values, int element) {
  int position = element + Offset;
  int source = position & (Run - 1);
  return shuffle(values[source], (laneIndex() + (position - source) / Run) % waveSize);
}

/// Turns the first `Dims` elements in pairs that lie `Distance` apart. `steps` has each element's
/// angle per position in units of 2^-32 turns, negated for the first of a pair. Wrapping integer
/// multiplication then reduces the angle exactly, which f32 would not at large positions.
template <int Dims, int Distance, class Layout>
INGOT_INLINE Tile<Layout> rope(Tile<Layout> tile, const Tile<Layout, int> &steps,
                               const TokenRow *rows) {
  static_assert(Layout::runs == 1 && Layout::threads <= waveSize);
  constexpr int run = Layout::run;
  u32 position = rows[tile.layout.token].position;
  auto before = tile.values[0];
  INGOT_UNROLLED_FOR (int element = 0; element < run; ++element) {
    u32 column = Layout::column(0) + element;
    float partner;
    if constexpr (isPowerOfTwo(Distance) && Distance < run) {
      partner = before[element ^ Distance];
    } else if constexpr (isPowerOfTwo(Distance)) {
      partner = shuffleXor<Distance / run>(before[element]);
    } else {
      float later = neighbour<Distance>(before, element);
      float earlier = neighbour<-Distance>(before, element);
      partner = column < Distance ? later : earlier;
    }
    // A pair within one thread shares its second element's sine and cosine.
    int source = isPowerOfTwo(Distance) && Distance < run ? element | Distance : element;
    float turns = float(int(position * u32(steps.values[0][source]))) * 0x1p-32f;
    float sine = source == element ? sinOfTurns(turns) : -sinOfTurns(turns);
    if (column < Dims)
      tile.values[0][element] = __builtin_fmaf(partner, sine, before[element] * cosOfTurns(turns));
  }
  return tile;
}

} // namespace dev
