// Reads matrices in the tiled layout that codegen/weights writes.
//
// A matrix is cut into tiles of 16 rows, and those into units of 64 columns. Within a unit the rows
// take turns, 16 bytes each, so that 16 lanes with a row each read consecutive memory. A second
// plane holds each row's two f16 scales for each unit. Padding is zero.
#pragma once

#include "codegen/device/Batch.h"
#include "codegen/device/Tile.h"

namespace dev {

constexpr int unitSize = 2 * blockSize;

template <class T>
struct FloatWeights {
  static constexpr bool scaled = false;
  using Packed = Octet<T>;

  INGOT_INLINE static Octet<float> toFloats(Packed packed, f16 /*scale*/) {
    Octet<float> values;
    INGOT_UNROLLED_FOR (int element = 0; element < 8; ++element)
      values[element] = widen(T(packed[element]));
    return values;
  }

  template <class Operand>
  INGOT_INLINE static Packed toOperand(Packed packed, f16 /*scale*/) {
    static_assert(isSame<Operand, T>, "float weights are stored in the type that multiplies them");
    return packed;
  }
};

/// A format whose weights are `Codes::step` * scale * a signed byte.
template <class Codes>
struct ScaledWeights : Codes {
  static constexpr bool scaled = true;
  using Packed = typename Codes::Packed;

  INGOT_INLINE static Octet<float> toFloats(Packed packed, f16 scale) {
    return __builtin_convertvector(bitCast<Octet<i8>>(Codes::toBytes(packed)), Octet<float>) *
           (Codes::step * float(scale));
  }

  /// As i8 the scale is left out, to be applied to the block's sum.
  template <class Operand>
  INGOT_INLINE static Octet<Operand> toOperand(Packed packed, f16 scale) {
    if constexpr (isSame<Operand, i8>)
      return bitCast<Octet<i8>>(Codes::toBytes(packed));
    else if constexpr (isSame<Operand, f16>)
      return bytesToHalves(Codes::toBytes(packed)) * f16(Codes::step) * scale;
    else
      return narrowOctet<Operand>(toFloats(packed, scale));
  }
};

struct ByteCodes {
  static constexpr float step = 1;
  using Packed = Vec<u32, 2>;
  INGOT_INLINE static Vec<u32, 2> toBytes(Packed packed) { return packed; }
};

/// Two's-complement nibbles: the low ones are the first four weights. Left in the top of a byte
/// they are 16 times too large but have their sign, so no zero point needs subtracting.
struct NibbleCodes {
  static constexpr float step = 1.0f / 16;
  using Packed = u32;
  INGOT_INLINE static Vec<u32, 2> toBytes(Packed packed) {
    return {packed << 4 & 0xf0f0f0f0, packed & 0xf0f0f0f0};
  }
};

namespace weights {
using F32 = FloatWeights<float>;
using F16 = FloatWeights<f16>;
using BF16 = FloatWeights<bf16>;
using Q8_0 = ScaledWeights<ByteCodes>;
using Q4_0 = ScaledWeights<NibbleCodes>;
} // namespace weights

template <class WeightFormat, int Rows, int Columns>
struct TiledMatrix {
  using Format = WeightFormat;
  using Packed = typename Format::Packed;
  static constexpr int rows = Rows;
  static constexpr int tiles = ceilDivide(Rows, matrixSize);
  static constexpr int units = ceilDivide(Columns, unitSize);
  static constexpr int unitBytes = matrixSize * unitSize / 8 * sizeof(Packed);
  static constexpr int unitScaleBytes = matrixSize * sizeof(HalfPair);

  /// One row of one unit.
  struct Cursor {
    const u8 *values;
    const u8 *scaleBytes;

    /// With a constant count this costs nothing: it becomes the offset field of the loads.
    INGOT_INLINE Cursor unitsLater(u32 count) const {
      return {values + count * unitBytes, scaleBytes + count * unitScaleBytes};
    }

    /// `Count` octets, from a multiple of `Count`.
    template <int Count>
    INGOT_INLINE Array<Packed, Count> octets(u32 first) const {
      constexpr int bytes = Count * sizeof(Packed), pieceStride = matrixSize * 16;
      using Piece = Vec<u32, lesser(bytes, 16) / 4>;
      u32 start = first * sizeof(Packed);
      const u8 *address = values + (start / 16 * pieceStride + start % 16);
      Array<Piece, bytes / sizeof(Piece)> pieces;
      INGOT_UNROLLED_FOR (int piece = 0; piece < pieces.size; ++piece)
        pieces[piece] = loadAligned<Piece>(address + piece * pieceStride);
      return bitCast<Array<Packed, Count>>(pieces);
    }

    INGOT_INLINE HalfPair scales() const {
      if constexpr (Format::scaled)
        return loadAligned<HalfPair>(scaleBytes);
      else
        return {};
    }
  };

  /// A tile past the end reads the last one. Offsets within a tile fit 32 bits; a matrix may be
  /// larger than that.
  INGOT_INLINE Cursor at(u32 tile, u32 unit, u32 row) const {
    i64 firstUnit = i64(lesser<u32>(tile, tiles - 1)) * units;
    const u8 *values = reinterpret_cast<const u8 *>(this);
    const u8 *scales = values + i64(tiles) * units * unitBytes;
    return {values + firstUnit * unitBytes + (unit * unitBytes + row * 16),
            scales + firstUnit * unitScaleBytes +
                (unit * matrixSize + row) * u32(sizeof(HalfPair))};
  }
};

/// The table's row for the strip's token.
template <class Layout, class Table>
INGOT_INLINE Tile<Layout> embed(Layout layout, const Table *table, const TokenRow *rows) {
  static_assert(Layout::run == 8);
  u32 id = rows[layout.token].token;
  Tile<Layout> tile = {layout};
  INGOT_UNROLLED_FOR (int run = 0; run < Layout::runs; ++run) {
    if (!holds(layout, run, 0))
      continue;
    u32 unit = layout.column(run) / unitSize, octet = layout.column(run) % unitSize / 8;
    auto cursor = table->at(id / matrixSize, unit, id % matrixSize);
    HalfPair scales = cursor.scales();
    tile.values[run] = bitCast<Array<float, 8>>(Table::Format::toFloats(
        cursor.template octets<1>(octet)[0], octet < 4 ? scales[0] : scales[1]));
  }
  return tile;
}

} // namespace dev
