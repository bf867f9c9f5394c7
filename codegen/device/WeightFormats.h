// What the codes and the scales of each weight format mean.
//
// Every quantized weight is `step` * scale * a signed byte + offset. A code is stored in two's
// complement and put in the top of its byte: too large by a power of two, which `step` undoes, but
// with its sign, so that no zero point needs subtracting.
#pragma once

#include "codegen/device/CodebookLookup.h"
#include "codegen/device/Floats.h"
#include "codegen/device/TileGeometry.h"

namespace dev {

struct Scaling {
  float scale;
  float offset;
};

template <class T>
struct FloatWeights {
  using Element = T;
  static constexpr Encoding encoding = {.codeBits = 8 * sizeof(T)};
  static constexpr bool quantized = false;
  static constexpr bool affine = false;
  static constexpr int span = blockSize;
  using Record = u8;
  using Super = u8;
  using Codebook = void;
};

template <int Bits>
struct LinearCodes {
  static constexpr int bits = Bits;
  /// Where in its byte a code's lowest bit goes.
  static constexpr int position = 8 - Bits;
  static constexpr float step = 1.0f / (1 << position);
  /// The unsigned code of the file that is stored as 0.
  static constexpr float middle = 1 << (Bits - 1);
  INGOT_INLINE static u32 toBytes(u32 codes) { return codes; }
};

/// Sixteen levels, each a signed byte.
template <class Table>
struct TableCodes;
template <int... Levels>
struct TableCodes<LevelTable<Levels...>> {
  static constexpr int bits = 4;
  static constexpr int position = 0;
  static constexpr float step = 1;

  INGOT_INLINE static u32 toBytes(u32 codes) {
    auto table = bitCast<Vec<u32, 4>>(Vec<i8, 16>{Levels...});
    u32 lower = pickBytes(table[1], table[0], codes & 0x07070707);
    u32 upper = pickBytes(table[3], table[2], codes & 0x07070707);
    return pickBytes(upper, lower, 0x03020100 | (codes >> 1 & 0x04040404));
  }
};

using NonlinearCodes = TableCodes<NonlinearLevels>;
using Fp4Codes = TableCodes<DoubledFp4Levels>;

/// `Span` weights share a scale. A format adds `scaling(record, super, half)`, where `half` counts
/// the halves of the record's blocks.
template <class Codes, int Span, bool Affine, class ScaleRecord, class SuperRecord = void>
struct QuantizedWeights : Codes {
  static constexpr bool quantized = true;
  static constexpr bool affine = Affine;
  static constexpr int span = lesser(Span, blockSize);
  using Record = ScaleRecord;
  using Super = Choose<isSame<SuperRecord, void>, u8, SuperRecord>;
  using Codebook = void;
  static constexpr Encoding encoding = {.codeBits = Codes::bits,
                                        .recordBytes = sizeof(Record),
                                        .recordBlocks = ceilDivide(Span, blockSize),
                                        .superBytes =
                                            isSame<SuperRecord, void> ? 0 : sizeof(Super)};
};

template <class Codes>
struct ScaleWeights : QuantizedWeights<Codes, 32, false, f16> {
  INGOT_INLINE static Scaling scaling(f16 scale, u8 /*super*/, u32 /*half*/) { return {scale, 0}; }
};

struct ExponentWeights : QuantizedWeights<Fp4Codes, 32, false, u8> {
  /// 2^(exponent - 128), or 0 in place of a denormal.
  INGOT_INLINE static Scaling scaling(u8 exponent, u8 /*super*/, u32 /*half*/) {
    return {bitCast<float>(max(exponent - 1, 0) << 23), 0};
  }
};

template <int Bits>
struct MinimumWeights : QuantizedWeights<LinearCodes<Bits>, 32, true, HalfPair> {
  INGOT_INLINE static Scaling scaling(HalfPair record, u8 /*super*/, u32 /*half*/) {
    return {record[0], float(record[0]) * LinearCodes<Bits>::middle + float(record[1])};
  }
};

/// A record is a scale and a zero point for each of the block's groups.
template <int Bits, int Group, class Record = Array<HalfPair, Group == 16 ? 2 : 1>>
struct ZeroPointWeights : QuantizedWeights<LinearCodes<Bits>, Group, true, Record> {
  INGOT_INLINE static Scaling scaling(Record record, u8 /*super*/, u32 half) {
    HalfPair pair = half == 0 ? record[0] : record[Record::size - 1];
    return {pair[0], float(pair[0]) * (LinearCodes<Bits>::middle - float(pair[1]))};
  }
};

/// A record is a signed factor for each span of the block.
template <class Codes, int Span, class Record = Array<i8, blockSize / Span>>
struct SubScaleWeights : QuantizedWeights<Codes, Span, false, Record, f16> {
  INGOT_INLINE static Scaling scaling(Record record, f16 super, u32 half) {
    return {float(super) * float(half == 0 ? record[0] : record[Record::size - 1]), 0};
  }
};

/// A record is a factor of the scale and one of the minimum: a byte each for a span of 32, and a
/// nibble each for each span of 16.
template <int Bits, int Span>
struct SubMinimumWeights : QuantizedWeights<LinearCodes<Bits>, Span, true, Array<u8, 2>, HalfPair> {
  INGOT_INLINE static Scaling scaling(Array<u8, 2> record, HalfPair super, u32 half) {
    u32 nibbles = half == 0 ? record[0] : record[1];
    float scale = float(super[0]) * float(Span == 32 ? record[0] : nibbles & 15);
    float minimum = float(super[1]) * float(Span == 32 ? record[1] : nibbles >> 4);
    return {scale, scale * LinearCodes<Bits>::middle - minimum};
  }
};

/// Four weights are an entry of the codebook, with their signs. A record has a nibble for each of
/// two blocks, which stands for an odd factor.
template <class Book>
struct CodebookWeights {
  using Codebook = Book;
  using Record = u8;
  using Super = f16;
  static constexpr bool quantized = true;
  static constexpr bool affine = false;
  static constexpr int span = blockSize;
  static constexpr float step = Book::step;
  static constexpr Encoding encoding = codebookEncoding(Book::indexBits);

  INGOT_INLINE static Scaling scaling(u8 record, f16 super, u32 half) {
    return {float(super) * float((record >> half / 2 * 4 & 15) * 2 + 1), 0};
  }
};

namespace weights {
using F32 = FloatWeights<float>;
using F16 = FloatWeights<f16>;
using BF16 = FloatWeights<bf16>;
using Q8_0 = ScaleWeights<LinearCodes<8>>;
using Q5_0 = ScaleWeights<LinearCodes<5>>;
using Q4_0 = ScaleWeights<LinearCodes<4>>;
using Q5_1 = MinimumWeights<5>;
using Q4_1 = MinimumWeights<4>;
using Q2_K = SubMinimumWeights<2, 16>;
using Q3_K = SubScaleWeights<LinearCodes<3>, 16>;
using Q4_K = SubMinimumWeights<4, 32>;
using Q5_K = SubMinimumWeights<5, 32>;
using Q6_K = SubScaleWeights<LinearCodes<6>, 16>;
using IQ4_NL = ScaleWeights<NonlinearCodes>;
using IQ4_XS = SubScaleWeights<NonlinearCodes, 32>;
using IQ3_S = CodebookWeights<codebooks::Iq3S>;
using IQ3_XXS = CodebookWeights<codebooks::Iq3Xxs>;
using MXFP4 = ExponentWeights;
using Q4_G16 = ZeroPointWeights<4, 16>;
using Q4_G32 = ZeroPointWeights<4, 32>;
using Q4_G64 = ZeroPointWeights<4, 64>;
using Q4_G128 = ZeroPointWeights<4, 128>;
using Q8_G16 = ZeroPointWeights<8, 16>;
using Q8_G32 = ZeroPointWeights<8, 32>;
using Q8_G64 = ZeroPointWeights<8, 64>;
using Q8_G128 = ZeroPointWeights<8, 128>;
} // namespace weights

} // namespace dev
