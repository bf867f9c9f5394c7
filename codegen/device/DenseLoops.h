// Runs generated functions of single elements over the rows of a tensor, or over a tile.
#pragma once

#include "codegen/device/Scalars.h"
#include "codegen/device/Strip.h"

namespace dev {

/// A row belongs to `Lanes` threads: one, or a whole wave.
template <int Lanes, int Threads, class Body>
INGOT_INLINE void eachRow(Body body, int rows) {
  static_assert(Lanes == 1 || Lanes == waveSize);
  u32 row = groupX() * (Threads / Lanes) + (Lanes == 1 ? threadIndex() : waveIndex());
  if (row < u32(rows))
    body(int(row));
}

template <int Lanes, class Body>
INGOT_INLINE void eachColumn(Body body, int columns) {
  INGOT_ROLLED_FOR (u32 column = laneIndex() % Lanes; column < u32(columns); column += Lanes)
    body(int(column));
}

template <int Lanes, class Combine, class T>
INGOT_INLINE T combineLanes(Combine combine, T value) {
  if constexpr (Lanes == 1) {
    return value;
  } else {
    using Padded = Choose<isSame<T, bool>, int, T>;
    auto words = bitCast<Array<int, sizeof(Padded) / sizeof(int)>>(Padded(value));
    INGOT_UNROLLED_FOR (int &word : words.elements)
      word = shuffleXor<Lanes / 2>(word);
    return combineLanes<Lanes / 2>(combine, combine(value, T(bitCast<Padded>(words))));
  }
}

template <int Lanes, class Term, class Combine, class T>
INGOT_INLINE T reduceRow(Term term, Combine combine, int columns, T total) {
  eachColumn<Lanes>([&](int column) INGOT_INLINE_LAMBDA { total = combine(total, term(column)); },
                    columns);
  return combineLanes<Lanes>(combine, total);
}

template <int Lanes, class T>
INGOT_INLINE T valueOfLane(T value, u32 lane) {
  if constexpr (Lanes == 1) {
    return value;
  } else {
    auto words = bitCast<Array<int, sizeof(T) / sizeof(int)>>(value);
    INGOT_UNROLLED_FOR (int &word : words.elements)
      word = shuffle(word, lane % Lanes);
    return bitCast<T>(words);
  }
}

/// Calls `put(column, sum)` with the sum of the terms up to each column.
template <int Lanes, class Term, class Put>
INGOT_INLINE void scanRow(Term term, Put put, int columns) {
  using T = decltype(term(0));
  u32 lane = laneIndex() % Lanes;
  T before = 0;
  INGOT_ROLLED_FOR (u32 first = 0; first < u32(columns); first += Lanes) {
    u32 column = first + lane;
    T sum = column < u32(columns) ? term(int(column)) : 0;
    INGOT_UNROLLED_FOR (u32 distance = 1; distance < Lanes; distance *= 2) {
      T earlier = valueOfLane<Lanes>(sum, lane - distance);
      sum = scalar::add<T>(sum, lane < distance ? 0 : earlier);
    }
    sum = scalar::add<T>(before, sum);
    before = valueOfLane<Lanes>(sum, Lanes - 1);
    if (column < u32(columns))
      put(int(column), sum);
  }
}

template <class Element, class Layout>
INGOT_INLINE Tile<Layout> generate(Element element, Layout layout) {
  Tile<Layout> tile = {layout};
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int offset = 0; offset < Layout::run; ++offset)
      if (holds(layout, run, offset))
        tile.values[run][offset] = element(layout.token, int(layout.column(run)) + offset);
  return tile;
}

template <class Body, class Layout>
INGOT_INLINE void consume(Body body, Tile<Layout> tile) {
  const Layout &layout = tile.layout;
  // Otherwise a matrix product may move into the branch below, which not every lane takes.
  INGOT_UNROLLED_FOR (auto &run : tile.values.elements)
    anchor(run[0]);
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run)
    INGOT_UNROLLED_FOR (int offset = 0; offset < Layout::run; ++offset)
      if (holds(layout, run, offset))
        body(int(u32(layout.rowOffset(run)) / Layout::width), int(layout.column(run)) + offset,
             tile.values[run][offset]);
}

} // namespace dev
