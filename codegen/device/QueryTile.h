// The queries that an attention workgroup computes.
//
// The queries of one KV head are its sequence's tokens, each with all the heads that share it. A
// workgroup takes `Size` consecutive ones, so those heads read the keys together.
#pragma once

#include "codegen/device/Math.h"

namespace dev {

struct Query {
  /// The token's row in a step. Over tensors, its sequence's place in the batch.
  int token;
  int head;
  int position;
  /// The token's place among its sequence's rows in this step.
  int index;
  int spanBegin;
  int spanEnd;

  /// Calls a generated mask or score function.
  template <class Hook, class... Rest>
  INGOT_INLINE auto ask(const Hook &hook, Rest... rest) const {
    return hook(token, head, position, index, spanBegin, spanEnd, rest...);
  }
};

template <int HeadsPerKeyHead, int Size>
struct QueryTile {
  static constexpr int headsPerKeyHead = HeadsPerKeyHead;

  /// This tile's queries among the sequence's. The count is not positive in a spare workgroup.
  int first;
  int count;

  INGOT_INLINE QueryTile(int tokens, int tile)
      : first(tile * Size), count(min(Size, tokens * HeadsPerKeyHead - tile * Size)) {}

  /// A query past the tile's end repeats the last one.
  INGOT_INLINE u32 nearest(u32 local) const { return lesser<u32>(local, count - 1); }
  INGOT_INLINE int indexOf(u32 local) const { return (first + nearest(local)) / HeadsPerKeyHead; }
  INGOT_INLINE int headOf(u32 local, int keyHead) const {
    return keyHead * HeadsPerKeyHead + int((first + nearest(local)) % HeadsPerKeyHead);
  }
};

} // namespace dev
