// The queries, keys or values of a plain graph's attention, which a generated function gives one
// element at a time. Where eight of them lie side by side, the compiler joins their loads.
#pragma once

#include "codegen/device/KeyRanges.h"
#include "codegen/device/Scalars.h"

namespace dev {

/// In place of the type in which a tensor is stored, if its elements take more than a load.
struct Computed {};

/// A power of two by which elements are multiplied before they are rounded to f16.
struct Gain {
  float factor = 1;

  /// If elements that matter may be denormal, puts the largest, given by its bits, near 2^14.
  INGOT_INLINE static Gain toLift(int largest) {
    bool isSmall = largest != 0 && largest < bitCast<int>(0x1p-5f);
    return {isSmall ? bitCast<float>(min(2 * 127 + 14 - (largest >> 23), 253) << 23) : 1};
  }

  INGOT_INLINE bool lifts() const { return bitCast<int>(factor) != bitCast<int>(1.0f); }
  INGOT_INLINE float inverse() const {
    return bitCast<float>(2 * bitCast<int>(1.0f) - bitCast<int>(factor));
  }
};

/// `element(sequence, head, row, column)` is multiplied as `T`. Reading is apart from decoding, so
/// that loads can be issued early. This knows if f16 was too narrow for what it has decoded.
template <class T, class InMemory, class Element>
class TensorRows {
  struct Place {
    int head, row, column;
    bool exists;
  };
  using Held = Choose<isSame<InMemory, Computed>, float, InMemory>;
  static constexpr bool isExact = isSame<Held, T> && !(isSame<T, f16> && flushesHalves);

public:
  static constexpr bool isComputed = isSame<InMemory, Computed>;
  using Operand = T;
  using Byte = T;
  using Stored = Choose<isComputed, Place, Octet<Held>>;
  static constexpr int scaleCount = 0;
  static constexpr bool mayBeLifted = isSame<T, f16> && !isExact;

  INGOT_INLINE TensorRows(Element element, int sequence, int size)
      : element(element), sequence(sequence), size(size) {}

  /// Whether a row has column `first + offset`, of which `offset` is below `Dim`. For most heads
  /// the first test is a constant.
  template <int Dim>
  INGOT_INLINE bool has(int first, u32 offset) const {
    return first + Dim <= size || first + int(offset) < size;
  }

  /// An octet of the `Dim` columns from `first` on, with zeros past the row's end.
  template <int Dim>
  INGOT_INLINE Stored read(int head, int row, int first, u32 offset) const {
    Place place = {head, row, first + int(offset), has<Dim>(first, offset)};
    if constexpr (isComputed)
      return place;
    else
      return octetAt(place);
  }

  INGOT_INLINE Octet<T> decode(Stored stored) {
    Octet<T> rounded;
    if constexpr (isComputed)
      rounded = round(octetAt(stored));
    else
      rounded = round(stored);
    // Put off to the end of the loop, this would keep the octet in registers.
    if constexpr (isSame<T, f16>)
      anchor(extent);
    return rounded;
  }

  INGOT_INLINE bool overflowed() const { return extent >= (isExact ? __builtin_inff() : 65520.0f); }

  /// Gives all threads one gain, and returns whether it lifts. The whole workgroup calls this.
  template <int Threads>
  INGOT_INLINE bool liftIfSmall() {
    if constexpr (mayBeLifted)
      gain = Gain::toLift(uniform(reduceThreads<Max, Threads>(bitCast<int>(extent))));
    return gain.lifts();
  }

  Element element;
  int sequence;
  int size;
  Gain gain;
  /// The largest magnitude. What is f16 already can only be infinite, and for that the sum of the
  /// squares is enough, and cheaper.
  float extent = 0;

private:
  INGOT_INLINE Octet<Held> octetAt(Place place) const {
    Octet<Held> octet = {};
    if (place.exists) {
      // Reading the nearest element that exists leaves no branch between the loads.
      int last = size % 8 == 0 ? 7 : size - 1 - place.column;
      INGOT_UNROLLED_FOR (int offset = 0; offset < 8; ++offset) {
        float value = element(sequence, place.head, place.row, place.column + min(offset, last));
        // Either conversion cancels the load's own.
        Held held = isSame<Held, bf16> ? Held(bitCast<u32>(value) >> 16) : Held(value);
        octet[offset] = offset <= last ? held : 0;
      }
    }
    return octet;
  }

  INGOT_INLINE Octet<T> round(Octet<Held> octet) {
    if constexpr (isExact) {
      if constexpr (isSame<T, f16>) {
        INGOT_UNROLLED_FOR (int pair = 0; pair < 8; pair += 2) {
          HalfPair halves = {octet[pair], octet[pair + 1]};
          extent = dot2(halves, halves, extent);
        }
      }
      return octet;
    } else {
      Octet<float> wide;
      INGOT_UNROLLED_FOR (int offset = 0; offset < 8; ++offset) {
        wide[offset] = widen(Held(octet[offset]));
        if constexpr (mayBeLifted)
          extent = max(extent, abs(wide[offset]));
      }
      return narrowOctet<T>(wide * gain.factor);
    }
  }
};

/// 32 rows of one head, as a page of KeyTiles.h. Those outside `seen` repeat its last.
template <class Rows, int Dim>
struct TensorPage {
  using Format = Rows;
  static constexpr int octets = Dim / 8;
  static constexpr int widestRun = 1;

  template <int Count>
  struct Run {
    static constexpr int registers = sizeof(typename Rows::Stored) / 4;
    typename Rows::Stored stored;

    INGOT_INLINE typename Rows::Stored operator[](int /*octet*/) const { return stored; }
  };

  const Rows &rows;
  int head, firstRow;
  KeyRange seen;
  int firstColumn;

  template <int Count>
  INGOT_INLINE Run<Count> load(u32 token, u32 octet) const {
    // A row before the range wraps around, so one comparison serves both ends.
    int row = seen.begin + lesser<u32>(firstRow - seen.begin + token, seen.end - 1 - seen.begin);
    return {rows.template read<Dim>(head, row, firstColumn, octet * 8)};
  }
};

} // namespace dev
