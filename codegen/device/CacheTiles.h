// Moves one page of one head from the cache to LDS, decoded and arranged as an A operand.
#pragma once

#include "codegen/device/PagedCache.h"

namespace dev {

/// A thread's share of a page, between its load and its decoding. The four octets of a block go to
/// neighbouring lanes, so one instruction reads the block's scale for all. A thread takes the same
/// octet of `Tokens` consecutive tokens.
template <class Page, int PaddedDim, int Threads, int Tokens>
struct PageFetch {
  using Operand = typename Page::Format::Operand;
  static constexpr int perBlock = 4 * pageTokens / Tokens;
  static constexpr int items = PaddedDim / blockSize * perBlock;
  static constexpr int passes = ceilDivide(items, Threads);
  static constexpr int registers =
      passes * Tokens *
      (sizeof(typename Page::Codes) / 4 + Page::Format::hasHighBits + (Page::scaleBytes > 0));

  Array<Array<typename Page::Stored, Tokens>, passes> stored;

  /// Hoisted out of the loop over pages, the addresses of many passes would fill the registers.
  INGOT_INLINE static u32 firstItem() {
    return passes * Tokens > 4 ? unhoistable(threadIndex()) : threadIndex();
  }
  INGOT_INLINE static u32 octet(u32 item) { return item / perBlock * 4 + item % 4; }
  INGOT_INLINE static u32 token(u32 item) { return item % perBlock / 4 * Tokens; }

  /// Slots from `live` on may hold anything, NaN included. They are not read, and decode to zero.
  INGOT_INLINE void load(Page page, u32 live) {
    u32 first = firstItem();
    INGOT_UNROLLED_FOR (int pass = 0; pass < passes; ++pass) {
      u32 item = first + pass * Threads;
      INGOT_UNROLLED_FOR (int next = 0; next < Tokens; ++next) {
        stored[pass][next] = {};
        if (token(item) + next < live && octet(item) < Page::octets)
          stored[pass][next] = page.load(token(item) + next, octet(item));
      }
    }
  }
};

/// Rows are keys. They are ordered so that a lane's scores from the two products of a page belong
/// to consecutive keys, as the B operand of the next product needs.
template <class Page, int PaddedDim, int Threads>
struct KeyFetch : PageFetch<Page, PaddedDim, Threads, 1> {
  using Operand = typename Page::Format::Operand;
  static constexpr int stride = PaddedDim + 8;
  static constexpr int sharedBytes = pageTokens * stride * sizeof(Operand);

  INGOT_INLINE void store(Operand *shared) const {
    constexpr int depth = Matrix::depth;
    u32 first = this->firstItem();
    INGOT_UNROLLED_FOR (int pass = 0; pass < this->passes; ++pass) {
      u32 item = first + pass * Threads;
      u32 key = this->token(item);
      u32 row = key / depth % 2 * matrixSize + Matrix::row(key / (2 * depth), key % depth);
      if (item < this->items)
        storeAligned(shared + row * stride + this->octet(item) * 8,
                     Page::Format::decode(this->stored[pass][0]));
    }
  }
};

/// Rows are the elements of the head: the values are transposed, two keys to a word.
template <class Page, int PaddedDim, int Threads>
struct ValueFetch : PageFetch<Page, PaddedDim, Threads, 2> {
  using Operand = typename Page::Format::Operand;
  static constexpr int stride = pageTokens + 8;
  static constexpr int sharedBytes = PaddedDim * stride * sizeof(Operand);

  INGOT_INLINE void store(Operand *shared) const {
    u32 first = this->firstItem();
    INGOT_UNROLLED_FOR (int pass = 0; pass < this->passes; ++pass) {
      u32 item = first + pass * Threads;
      if (item >= this->items)
        continue;
      auto even = bitCast<Vec<u32, 4>>(Page::Format::decode(this->stored[pass][0]));
      auto odd = bitCast<Vec<u32, 4>>(Page::Format::decode(this->stored[pass][1]));
      INGOT_UNROLLED_FOR (int element = 0; element < 8; ++element) {
        u32 both = pickBytes(odd[element / 2], even[element / 2],
                             element % 2 == 0 ? 0x05040100 : 0x07060302);
        u32 row = rowOfA(this->octet(item) * 8 + element);
        storeAligned(shared + row * stride + this->token(item), both);
      }
    }
  }
};

} // namespace dev
