// Keeps a row of each of a sequence's latest positions, for a drafter to go on from.
//
// A position has its place in a ring, so a draft that is refused needs no undoing: the row before
// the round is still there, and those of the round are written again.
#pragma once

#include "codegen/device/Strip.h"

namespace dev {

template <class Layout>
INGOT_INLINE i64 rememberedAt(const TokenRow &row, u32 position) {
  return (i64(row.slot) * rememberedRows + position % rememberedRows) * Layout::width;
}

/// With `input`, a token's predecessor in the same step has its row there.
template <class Layout>
INGOT_INLINE Tile<Layout> recall(Layout layout, const float *remembered, const TokenRow *rows,
                                 const float *input = nullptr) {
  const TokenRow &row = rows[layout.token];
  if (row.position <= 0)
    return {layout};
  const float *source = remembered + rememberedAt<Layout>(row, row.position - 1);
  if (input && layout.token > 0 && rows[layout.token - 1].slot == row.slot)
    source = input + i64(layout.token - 1) * Layout::width;
  return {layout, load(Layout{}, source).values};
}

template <bool Again, class Layout>
INGOT_INLINE void remember(const Tile<Layout> &tile, float *remembered, const TokenRow *rows,
                           int tokens) {
  const TokenRow &row = rows[tile.layout.token];
  int position = row.position - Again, later = tile.layout.token + rememberedRows;
  // Of the rows that share a place, the last counts.
  if (position < 0 || (later < tokens && rows[later].slot == row.slot && rows[later].position >= 0))
    return;
  store(Tile<Layout>{{}, tile.values}, remembered + rememberedAt<Layout>(row, position));
}

} // namespace dev
