// Addresses one layer's keys and values, and appends to them.
//
// A page holds the keys of each head, then the values of each. One head's share has up to three
// planes: codes, fifth bits and scales. Each is ordered by block, then token, so that a wave which
// reads one block of many tokens reads consecutive memory.
#pragma once

#include "codegen/device/CacheFormats.h"
#include "codegen/device/Strip.h"

namespace dev {

/// One head's keys, or its values, within a page.
template <class StoredFormat, int Dim>
struct HeadPage {
  using Format = StoredFormat;
  using Stored = typename Format::Stored;
  using Codes = typename Format::Codes;
  static constexpr int dim = Dim;
  static constexpr int octets = ceilDivide(Dim, 8);
  /// The most octets that one load brings.
  static constexpr int widestRun = octets % 4 == 0 ? 16 / sizeof(Codes) : 1;
  static constexpr int highOffset = pageTokens * octets * sizeof(Codes);
  static constexpr int scaleOffset = highOffset + (Format::hasHighBits ? pageTokens * octets : 0);
  static constexpr int scaleBytes = Format::scaleCount * sizeof(f16);
  static constexpr int bytes = scaleOffset + pageTokens * (octets / 4) * scaleBytes;

  u8 *base;

  /// Consecutive octets of one block, as they were loaded. Taking them apart would wait for that.
  template <int Count>
  struct Run {
    static constexpr int registers =
        Count * sizeof(Codes) / 4 + Format::hasHighBits + (scaleBytes > 0);

    Array<Codes, Count> codes;
    u32 high;
    u32 scales;

    INGOT_INLINE Stored operator[](int octet) const {
      return {codes[octet], high >> 8 * octet & 0xff, bitCast<HalfPair>(scales)};
    }
  };

  template <int Count>
  INGOT_INLINE Run<Count> load(u32 token, u32 octet) const {
    u32 first = index(token, octet);
    Run<Count> run = {loadAligned<Array<Codes, Count>>(base + first * u32(sizeof(Codes)))};
    if constexpr (Format::hasHighBits)
      run.high = loadAligned<Unsigned<Count>>(base + (highOffset + first));
    if constexpr (scaleBytes > 0)
      run.scales = loadAligned<Unsigned<scaleBytes>>(scalesOf(token, octet));
    return run;
  }

  template <class Layout>
  INGOT_INLINE void append(const Tile<Layout> &head, u32 token) const {
    static_assert(Layout::runs == 1 && Layout::threads * Layout::run >= blockSize);
    constexpr int count = Layout::run / 8;
    Array<Octet<float>, count> values;
    INGOT_UNROLLED_FOR (int part = 0; part < count; ++part)
      values[part] = octetOf(head, 0, 8 * part);
    auto stored = Format::template encode<blockSize / Layout::run>(values);
    if constexpr (Format::scaleCount > 0) {
      // Rounding would drop a NaN, and decoding would overflow f16. The scale carries either fault
      // on to the logits, where it is reported.
      constexpr float largestDecodable = 65000;
      int largest = reduceLanes<Max, blockSize / Layout::run>(largestMagnitudeBits(head, 0));
      if (largest > magnitudeBits(largestDecodable))
        stored[0].scales[0] = __builtin_nanf("");
    }
    INGOT_UNROLLED_FOR (int part = 0; part < count; ++part)
      if (u32 octet = Layout::column(0) / 8 + part; octet < octets)
        store(stored[part], token, octet);
  }

private:
  template <int Bytes>
  using Unsigned = Choose<Bytes == 1, u8, Choose<Bytes == 2, unsigned short, u32>>;

  /// The last block is narrower where the head is no multiple of a block.
  INGOT_INLINE static u32 index(u32 token, u32 octet) {
    u32 block = octet / 4, perToken = octets % 4 != 0 && block == octets / 4 ? octets % 4 : 4;
    return block * 4 * pageTokens + token * perToken + octet % 4;
  }

  INGOT_INLINE u8 *scalesOf(u32 token, u32 octet) const {
    return base + (scaleOffset + (octet / 4 * pageTokens + token) * scaleBytes);
  }

  INGOT_INLINE void store(const Stored &stored, u32 token, u32 octet) const {
    storeAligned(base + index(token, octet) * u32(sizeof(Codes)), stored.codes);
    if constexpr (Format::hasHighBits)
      base[highOffset + index(token, octet)] = stored.high;
    if (Format::scaleCount == 1 && octet % 4 == 0)
      storeAligned(scalesOf(token, octet), f16(stored.scales[0]));
    if (Format::scaleCount == 2 && octet % 4 == 0)
      storeAligned(scalesOf(token, octet), stored.scales);
  }
};

/// A pointer to this is the layer's part of the pool.
template <class KeyFormat, class ValueFormat, int Heads, int Dim, int PagesPerSequence>
struct PagedCache {
  using Keys = HeadPage<KeyFormat, Dim>;
  using Values = HeadPage<ValueFormat, Dim>;
  static constexpr int heads = Heads;
  static constexpr i64 pageBytes = i64(Heads) * (Keys::bytes + Values::bytes);

  INGOT_INLINE static int pageOf(const int *pageTable, int slot, u32 index) {
    return pageTable[i64(slot) * PagesPerSequence + index];
  }

  INGOT_INLINE Keys keys(int page, int head) { return {start(page) + head * Keys::bytes}; }
  INGOT_INLINE Values values(int page, int head) {
    return {start(page) + Heads * Keys::bytes + head * Values::bytes};
  }

private:
  INGOT_INLINE u8 *start(int page) { return reinterpret_cast<u8 *>(this) + page * pageBytes; }
};

/// A row that only pads a batch has no page. Where the caller has left those out, even a test that
/// always passes makes the code before it longer.
template <bool MayBePadding, class Layout, class Cache>
INGOT_INLINE void append(const Tile<Layout> &keys, const Tile<Layout> &values, Cache *cache,
                         const int *pageTable, const TokenRow *rows, int appends = 1) {
  const TokenRow &row = rows[keys.layout.token];
  if (appends == 0 || (MayBePadding && row.position < 0))
    return;
  u32 position = row.position;
  int page = Cache::pageOf(pageTable, row.slot, position / pageTokens);
  cache->keys(page, keys.layout.head).append(keys, position % pageTokens);
  cache->values(page, keys.layout.head).append(values, position % pageTokens);
}

} // namespace dev
