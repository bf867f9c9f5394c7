// Where kernels find a codebook: in the code object, and for a product also in LDS, which serves a
// wave's scattered reads far sooner than a cache does.
#pragma once

#include "codegen/device/Family.h"
#include "support/weights/Codebooks.h"

namespace dev {

template <class Codebook>
static __attribute__((device)) constexpr CodebookLevels<Codebook> globalLevels =
    levelsOf<Codebook>();

template <class Codebook>
INGOT_INLINE u8 *sharedLevels() {
  INGOT_SHARED CodebookLevels<Codebook> levels;
  return levels.bytes;
}

/// The entry `offset` bytes into `levels`, negated in each byte whose bit 2 of `signs` is set.
INGOT_INLINE u32 signedEntry(const u8 *levels, u32 offset, u32 signs) {
  u32 entry = *reinterpret_cast<const u32 *>(levels + offset);
  // No level is 0, so every byte borrows alike.
  return pickBytes(0x01010100 - entry, entry, selectBits(0x04040404, signs, 0x03020100));
}

/// A thread's share of a codebook, on its way to LDS. A barrier must follow `finish`.
template <class Codebook, int Threads>
struct CodebookCopy {
  static constexpr int bytes = sizeof(CodebookLevels<Codebook>);
  using Piece = Choose<(bytes >= 16 * Threads), Vec<u32, 4>, Vec<u32, 2>>;
  static constexpr int pieces = bytes / sizeof(Piece);
  Array<Piece, ceilDivide(pieces, Threads)> held;

  INGOT_INLINE CodebookCopy() {
    const auto *source = reinterpret_cast<const Piece *>(globalLevels<Codebook>.bytes);
    INGOT_UNROLLED_FOR (int pass = 0; pass < held.size; ++pass)
      held[pass] = source[(pass * Threads + threadIndex()) % pieces];
  }

  INGOT_INLINE void finish() {
    auto *target = reinterpret_cast<Piece *>(sharedLevels<Codebook>());
    INGOT_UNROLLED_FOR (int pass = 0; pass < held.size; ++pass) {
      anchor(held[pass]);
      if (u32 index = pass * Threads + threadIndex(); index < pieces)
        target[index] = held[pass];
    }
  }
};

/// Copies each codebook that the formats have, once.
template <int Threads, class... Formats>
struct CodebookCopies {
  static constexpr bool any = false;
  INGOT_INLINE void finish() {}
};

template <int Threads, class Format, class... Others>
struct CodebookCopies<Threads, Format, Others...> {
  using Codebook = typename Format::Codebook;
  static constexpr bool isLastUse =
      !isSame<Codebook, void> && !(isSame<Codebook, typename Others::Codebook> || ...);
  static constexpr bool any = isLastUse || CodebookCopies<Threads, Others...>::any;

  Choose<isLastUse, CodebookCopy<Codebook, Threads>, CodebookCopies<Threads>> own;
  CodebookCopies<Threads, Others...> others;

  INGOT_INLINE void finish() {
    own.finish();
    others.finish();
  }
};

} // namespace dev
