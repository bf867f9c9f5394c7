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
    INGOT_UNROLL for (int element = 0; element < 8; ++element) values[element] =
        widen(T(packed[element]));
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

  /// One tile. Offsets within it fit 32 bits; a matrix may be larger than that.
  struct Cursor {
    const u8 *values;
    const u8 *scaleBytes;

    /// `Count` octets of a row, from a multiple of `Count` within the unit.
    template <int Count>
    INGOT_INLINE Array<Packed, Count> octets(u32 unit, u32 row, u32 first) const {
      constexpr int bytes = Count * sizeof(Packed);
      using Piece = Vec<u32, lesser(bytes, 16) / 4>;
      u32 start = first * sizeof(Packed);
      const u8 *address =
          values + (unit * unitBytes + (start / 16 * matrixSize + row) * 16 + start % 16);
      Array<Piece, bytes / sizeof(Piece)> pieces;
      INGOT_UNROLL for (int piece = 0; piece < pieces.size; ++piece) pieces[piece] =
          loadAligned<Piece>(address + piece * matrixSize * 16);
      return bitCast<Array<Packed, Count>>(pieces);
    }

    INGOT_INLINE HalfPair scales(u32 unit, u32 row) const {
      if constexpr (Format::scaled)
        return loadAligned<HalfPair>(scaleBytes +
                                     (unit * matrixSize + row) * u32(sizeof(HalfPair)));
      else
        return {};
    }
  };

  /// A tile past the end reads the last one.
  INGOT_INLINE Cursor tile(u32 index) const {
    i64 firstUnit = i64(lesser<u32>(index, tiles - 1)) * units;
    const u8 *base = reinterpret_cast<const u8 *>(this);
    return {base + firstUnit * unitBytes,
            base + i64(tiles) * units * unitBytes + firstUnit * unitScaleBytes};
  }
};

/// The table's row for the strip's token.
template <class Layout, class Table>
INGOT_INLINE Tile<Layout> embed(Layout layout, const Table *table, const TokenRow *rows) {
  static_assert(Layout::run == 8);
  u32 id = rows[layout.token].token, row = id % matrixSize;
  auto cursor = table->tile(id / matrixSize);
  Tile<Layout> tile = {layout};
  INGOT_UNROLL for (int run = 0; run < Layout::runs; ++run) {
    if (!holds(layout, run, 0))
      continue;
    u32 unit = layout.column(run) / unitSize, octet = layout.column(run) % unitSize / 8;
    HalfPair scales = cursor.scales(unit, row);
    tile.values[run] = bitCast<Array<float, 8>>(Table::Format::toFloats(
        cursor.template octets<1>(unit, row, octet)[0], octet < 4 ? scales[0] : scales[1]));
  }
  return tile;
}

} // namespace dev
