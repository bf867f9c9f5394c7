// Moves 32 keys or values of one head to LDS, decoded and arranged as an A operand. They are a page
// of the cache (HeadPage), or as many rows of a tensor (TensorPage).
//
// LDS serves 128 bytes at a time: eight lanes of a 16-byte access, or 32 of a 4-byte one. The
// layouts, and the order in which lanes take their shares, give each such set different banks.
#pragma once

#include "codegen/device/Floats.h"
#include "codegen/device/Reduce.h"

namespace dev {

/// A lane's scores for one page: two products of 16 keys.
using Scores = Array<Matrix::C<f16>, 2>;
/// The weights of those keys, which are consecutive, for each of the lane's queries.
template <class T>
using KeyWeights = Array<Vec<T, 2 * Matrix::depth>, Matrix::lines>;

/// Whether a family's A stays in LDS, in plain rows, until it is multiplied.
template <class Family, class = void>
constexpr bool keepsRowsInLds = false;
template <class Family>
constexpr bool keepsRowsInLds<Family, IfValid<typename Family::template Rows<f16>>> = true;

template <class Format, class = void>
constexpr bool decodesPairs = false;
template <class Format>
constexpr bool decodesPairs<Format, IfValid<decltype(&Format::decodeBoth)>> = true;

/// An A operand whose row r has octet `first + next` at `address(r, first, next)`. `next` is a
/// constant, which then folds into the instruction.
template <class T, class Address>
INGOT_INLINE auto gatherA(Address address) {
  constexpr int octets = 4 / Matrix::parts;
  Matrix::B<T> rows;
  INGOT_UNROLLED_FOR (int line = 0; line < Matrix::lines; ++line) {
    Array<Octet<T>, octets> part;
    INGOT_UNROLLED_FOR (int octet = 0; octet < octets; ++octet)
      part[octet] =
          loadAligned<Octet<T>>(address(Matrix::column(line), Matrix::part() * octets, octet));
    rows[line] = bitCast<Matrix::Part<T>>(part);
  }
  if constexpr (Matrix::lines == 1)
    return rows[0];
  else
    return rows;
}

/// A thread's share of a page, between its load and its decoding. The page is cut into items: the
/// same few octets of `Tokens` consecutive tokens.
template <class Page, int PaddedDim, int Threads, int Tokens>
struct PageFetch {
  /// As many as one load brings, unless that would leave threads idle.
  static constexpr int chooseOctets() {
    int octets = Page::widestRun;
    while (octets > 1 && (PaddedDim / 8 % (octets * (Tokens == 1 ? 1 : 4)) != 0 ||
                          PaddedDim / 8 / octets * pageTokens / Tokens < Threads))
      octets /= 2;
    return octets;
  }
  static constexpr int octets = chooseOctets();
  static constexpr int items = PaddedDim / 8 / octets * pageTokens / Tokens;
  static constexpr int passes = ceilDivide(items, Threads);
  using Run = typename Page::template Run<octets>;
  static constexpr int registers = passes * Tokens * Run::registers;

  struct Place {
    u32 token;
    u32 octet;
  };

  Array<Array<Run, Tokens>, passes> runs;

  /// Calls `use(pass, item)` for each of the thread's items.
  template <class Use>
  INGOT_INLINE static void forEachItem(Use use) {
    // Hoisted out of the loop over pages, the addresses of many passes would fill the registers.
    u32 first = passes * Tokens > 4 ? unhoistable(threadIndex()) % Threads : threadIndex();
    INGOT_UNROLLED_FOR (int pass = 0; pass < passes; ++pass)
      if (u32 item = first + pass * Threads; (pass + 1) * Threads <= items || item < items)
        use(pass, item);
  }

  /// Slots from `live` on may hold anything, NaN included, so they are not read and count as zeros.
  /// So do the octets that pad a head.
  template <class PlaceOf>
  INGOT_INLINE void loadAt(Page page, u32 live, PlaceOf placeOf) {
    auto loadSlots = [&](bool isFull) INGOT_INLINE_LAMBDA {
      forEachItem([&](int pass, u32 item) INGOT_INLINE_LAMBDA {
        // Only a full page's offsets are worth keeping in registers.
        if (!isFull)
          item = unhoistable(item % Threads) % Threads + pass * Threads;
        Place place = placeOf(item);
        bool inHead = Page::octets * 8 == PaddedDim || place.octet < Page::octets;
        INGOT_UNROLLED_FOR (int next = 0; next < Tokens; ++next) {
          runs[pass][next] = {};
          if (inHead && (isFull || place.token + next < live))
            runs[pass][next] = page.template load<octets>(place.token + next, place.octet);
        }
      });
    };
    // The fence stops the two cases from being merged.
    if (live >= pageTokens) {
      loadSlots(true);
      schedulingFence();
    } else {
      loadSlots(false);
    }
  }
};

/// Rows are keys. They are ordered so that a lane's scores from the two products of a page belong
/// to consecutive keys, as the B operand of the next product needs. With `Bytes` the codes are
/// multiplied as they are, and their blocks' scales follow them in LDS.
template <class Page, int PaddedDim, int Threads, bool Bytes>
class KeyFetch : public PageFetch<Page, PaddedDim, Threads, 1> {
  using Base = PageFetch<Page, PaddedDim, Threads, 1>;
  using Format = typename Page::Format;
  using Base::octets;

public:
  using Operand = Choose<Bytes, typename Format::Byte, typename Format::Operand>;
  static constexpr bool hasScales = Bytes && Format::scaleCount > 0;
  static constexpr int sharedBytes =
      pageTokens * (PaddedDim * greater<int>(sizeof(Operand), 2) + 16);
  static constexpr int rowStride = PaddedDim + 16 / sizeof(Operand);

  INGOT_INLINE void load(Page page, u32 live) {
    this->loadAt(page, live,
                 [](u32 item) { return typename Base::Place{keyOf(rowOf(item)), octetOf(item)}; });
  }

  INGOT_INLINE void store(Operand *shared, Format &format) const {
    Base::forEachItem([&](int pass, u32 item) INGOT_INLINE_LAMBDA {
      Operand *first = shared + offset(rowOf(item), octetOf(item));
      INGOT_UNROLLED_FOR (int octet = 0; octet < octets; ++octet) {
        auto stored = this->runs[pass][0][octet];
        if constexpr (Bytes)
          storeAligned(first + offset(0, octet), Format::toBytes(stored));
        else
          storeAligned(first + offset(0, octet), format.decode(stored));
      }
      if constexpr (hasScales)
        if (octetOf(item) % 4 == 0)
          scalesOf(shared, octetOf(item) / 4)[keyOf(rowOf(item))] =
              this->runs[pass][0][0].scales[0];
    });
  }

  /// Block `firstBlock + block` of the first or the second 16 rows.
  INGOT_INLINE static auto operand(const Operand *shared, int half, u32 firstBlock, int block) {
    shared += offset(0, firstBlock * 4) + offset(half * matrixSize, block * 4);
    if constexpr (keepsRowsInLds<Matrix>)
      return Matrix::loadA(shared, rowStride);
    else
      return gatherA<Operand>([=](u32 row, u32 first, int octet) {
        return shared + offset(row, first) + offset(0, octet);
      });
  }

  /// For f32: the row of one of the keys whose scores a group has.
  INGOT_INLINE static const Operand *rowOfKey(const Operand *shared, u32 group, int key) {
    return shared + offset(Matrix::row(group, 0), 0) +
           offset(key / Matrix::depth * matrixSize + Matrix::row(0, key % Matrix::depth), 0);
  }

  /// One for each key.
  INGOT_INLINE static float *scalesOf(Operand *shared, u32 block) {
    return reinterpret_cast<float *>(shared + pageTokens * rowStride) + block * pageTokens;
  }

private:
  static constexpr bool inRows = keepsRowsInLds<Matrix> || isSame<Operand, float>;
  static constexpr int rowsTogether = Bytes ? 16 : 8;
  static constexpr int perBlock = 4 / octets;

  static constexpr u32 offset(u32 row, u32 octet) {
    return inRows ? row * rowStride + octet * 8 : (octet * pageTokens + row) * 8;
  }
  static constexpr u32 rowOf(u32 item) {
    return item % rowsTogether + item / perBlock % pageTokens / rowsTogether * rowsTogether;
  }
  static constexpr u32 octetOf(u32 item) {
    return item / (perBlock * pageTokens) * 4 + item / rowsTogether % perBlock * octets;
  }

  /// `Matrix::row` only reorders the bits of a group and an element, so this undoes it bit by bit.
  INGOT_INLINE static u32 keyOf(u32 row) {
    constexpr u32 depth = Matrix::depth;
    u32 key = row / matrixSize * depth;
    INGOT_UNROLLED_FOR (u32 bit = 1; bit < matrixSize; bit *= 2)
      key |= row / Matrix::row(bit / depth, bit % depth) % 2 * (bit < depth ? bit : 2 * bit);
    return key;
  }
};

/// Rows are the elements of the head: the values are transposed, two keys to a word.
template <class Page, int PaddedDim, int Threads>
class ValueFetch : public PageFetch<Page, PaddedDim, Threads, 2> {
  using Base = PageFetch<Page, PaddedDim, Threads, 2>;
  using Format = typename Page::Format;
  using Base::octets;
  /// Where a lane's results are every other row, an octet's halves are interleaved to match.
  static constexpr bool interleaves = Matrix::row(0, 1) == 2;
  /// In slots of 16 bytes: one row's values for eight keys.
  static constexpr int planeSlots = roundUp(PaddedDim / 8 * 17, 8) + 4;

public:
  using Operand = typename Format::Operand;
  static constexpr int sharedBytes = 2 * planeSlots * 16;
  /// How many of a lane's results are consecutive elements of the head.
  static constexpr int resultRun = Matrix::row(0, 2) == 8 ? 2 : 4;

  /// The element, among 16, that a row of the product stands for.
  static constexpr u32 elementOf(u32 row) {
    return interleaves ? row / 8 * 8 + row % 2 * 4 + row % 8 / 2 : row;
  }

  INGOT_INLINE void load(Page page, u32 live) {
    this->loadAt(page, live, [](u32 item) { return placeOf(item); });
  }

  INGOT_INLINE void store(Operand *shared, Format &format) const {
    Base::forEachItem([&](int pass, u32 item) INGOT_INLINE_LAMBDA {
      auto [token, firstOctet] = placeOf(item);
      Operand *first = shared + octetOffset(firstOctet) + keyOffset(token / 8) + token % 8;
      INGOT_UNROLLED_FOR (int octet = 0; octet < octets; ++octet) {
        auto pairs = decodeBoth(format, this->runs[pass][0][octet], this->runs[pass][1][octet]);
        INGOT_UNROLLED_FOR (int row = 0; row < 8; ++row)
          storeAligned(first + octetOffset(octet) + row * rowStride, pairs[elementOf(row)]);
      }
    });
  }

  /// The 16 rows from `16 * index` on, of the slice that starts at block `firstBlock`.
  INGOT_INLINE static auto operand(const Operand *shared, u32 firstBlock, int index) {
    if constexpr (keepsRowsInLds<Matrix>) {
      u32 group = Matrix::group();
      return Matrix::loadA(shared + octetOffset(firstBlock * 4 + 2 * index + group) -
                               group * 8 * rowStride,
                           rowStride);
    } else {
      shared += octetOffset(firstBlock * 4) + octetOffset(2 * index);
      return gatherA<Operand>([=](u32 row, u32 first, int keys) {
        return shared + (octetOffset(row / 8) + row % 8 * rowStride + keyOffset(first)) +
               keyOffset(keys);
      });
    }
  }

private:
  static constexpr int rowStride = keepsRowsInLds<Matrix> ? pageTokens : 8;

  /// A word for each element, with both tokens' values.
  template <class Stored>
  INGOT_INLINE static Array<u32, 8> decodeBoth(Format &format, Stored first, Stored second) {
    if constexpr (decodesPairs<Format>) {
      return bitCast<Array<u32, 8>>(Format::decodeBoth(first, second));
    } else {
      auto low = bitCast<Vec<u32, 4>>(format.decode(first));
      auto high = bitCast<Vec<u32, 4>>(format.decode(second));
      Array<u32, 8> words;
      INGOT_UNROLLED_FOR (int element = 0; element < 8; ++element)
        words[element] = pickBytes(high[element / 2], low[element / 2],
                                   element % 2 == 0 ? 0x05040100 : 0x07060302);
      return words;
    }
  }

  /// Of 32 lanes, four fill a slot, and those of the later 16 keys and of the next three items are
  /// shifted to the other seven slots of the banks.
  static constexpr typename Base::Place placeOf(u32 item) {
    return {item % 4 * 2 + item / 4 % 2 * 16 + item / 32 % 2 * 8,
            (item / 64 * 4 + item / 8 % 4) * octets};
  }
  static constexpr u32 octetOffset(u32 octet) {
    u32 shift = octet / octets;
    return 8 *
           (keepsRowsInLds<Matrix> ? octet * 32 + shift / 2 * 4 + shift % 2 : octet * 16 + shift);
  }
  static constexpr u32 keyOffset(u32 keys) {
    return 8 * (keepsRowsInLds<Matrix> ? keys : keys / 2 * planeSlots + keys % 2 * 8);
  }
};

} // namespace dev
