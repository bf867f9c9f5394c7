// How each cache format rounds and decodes eight elements. Block formats round as ggml does.
//
// `encode<Lanes>` is called together by the lanes that hold one block, each with all its octets.
// Keys may also be multiplied as bytes: `toBytes` gives those, without their block's scale, and
// `queryBytes` rounds a query to the same type and order.
#pragma once

#include "codegen/device/Floats.h"
#include "codegen/device/Reduce.h"
#include "support/weights/Codebooks.h"

namespace dev {

/// An octet as it is stored. `high` has the fifth bits; `scales` are its block's scale and minimum.
template <class Codes>
struct CacheOctet {
  Codes codes;
  u32 high;
  HalfPair scales;
};

template <class Packed, int Scales, bool HasHighBits = false>
struct CacheFormat {
  /// What the matrix unit multiplies.
  using Operand = f16;
  using Byte = i8;
  static constexpr float largestByte = 127;
  using Codes = Packed;
  using Stored = CacheOctet<Packed>;
  static constexpr int scaleCount = Scales;
  static constexpr bool hasHighBits = HasHighBits;
};

/// A format with no blocks.
template <class Format, class Packed>
class ElementFormat : public CacheFormat<Packed, 0> {
  ElementFormat() = default;
  friend Format;

public:
  template <int Lanes, int Count>
  INGOT_INLINE static auto encode(const Array<Octet<float>, Count> &octets) {
    Array<CacheOctet<Packed>, Count> stored = {};
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
      stored[index].codes = Format::pack(octets[index]);
    return stored;
  }
};

template <class T>
struct FloatCache : ElementFormat<FloatCache<T>, Vec<u32, 4>> {
  using Operand = T;
  INGOT_INLINE static Vec<u32, 4> pack(Octet<float> values) {
    return bitCast<Vec<u32, 4>>(narrowOrNaN<T>(values));
  }
  INGOT_INLINE static Octet<T> decode(CacheOctet<Vec<u32, 4>> stored) {
    return bitCast<Octet<T>>(stored.codes);
  }
};

/// E4M3 in the GPU's own flavour, or OCP's where it has none.
struct Fp8Cache : ElementFormat<Fp8Cache, Vec<u32, 2>> {
  using Type = Fp8<3, fp8IsFnuz>;
  using Byte = u8;
  static constexpr float largestByte = Type::largest;

  INGOT_INLINE static Codes toBytes(Stored stored) { return stored.codes; }
  INGOT_INLINE static Codes queryBytes(Octet<float> values, float factor) {
    return pack(values * factor);
  }

#ifdef INGOT_HAS_FP8
  INGOT_INLINE static Codes pack(Octet<float> values) {
    // AMD's conversion turns an overflow into NaN.
    INGOT_UNROLLED_FOR (int index = 0; index < 8; ++index)
      if (abs(values[index]) > Type::largest)
        values[index] = __builtin_copysignf(Type::largest, values[index]);
    return {packFp8(values.lo), packFp8(values.hi)};
  }

  INGOT_INLINE static Octet<f16> decode(Stored stored) {
    return joinPairs(unpackFp8<false>(stored.codes[0]), unpackFp8<true>(stored.codes[0]),
                     unpackFp8<false>(stored.codes[1]), unpackFp8<true>(stored.codes[1]));
  }
#else
  INGOT_INLINE static Codes pack(Octet<float> values) {
    Array<Type, 8> bytes;
    INGOT_UNROLLED_FOR (int index = 0; index < 8; ++index)
      bytes[index] = Type::from(values[index]);
    return bitCast<Codes>(bytes);
  }

  INGOT_INLINE static Octet<f16> decode(Stored stored) {
    // In an f16's bits, the exponent and mantissa give the value times 2^(bias - 15).
    auto pair = [](u32 bytes, u32 selectors) {
      u32 spread = pickBytes(0, bytes, selectors);
      u32 magnitudes = spread >> 1 & 0x3f803f80;
      // Only NaN's code, all ones, carries into the exponent's top bit, which makes it NaN again.
      u32 nans = (magnitudes + 0x00800080) & 0x40004000;
      return bitCast<HalfPair>((spread & 0x80008000) | magnitudes | nans);
    };
    constexpr u32 low = 0x01040004, high = 0x03040204;
    return joinPairs(pair(stored.codes[0], low), pair(stored.codes[0], high),
                     pair(stored.codes[1], low), pair(stored.codes[1], high)) *
           f16(1 << (15 - Type::bias));
  }
#endif
};

template <class Operation, int Lanes, int Count>
INGOT_INLINE float reduceBlock(const Array<Octet<float>, Count> &octets) {
  float result = octets[0][0];
  INGOT_UNROLLED_FOR (int index = 1; index < 8 * Count; ++index)
    result = Operation::of(result, float(octets[index / 8][index % 8]));
  return reduceLanes<Operation, Lanes>(result);
}

/// The element of largest magnitude, with its sign.
template <int Lanes, int Count>
INGOT_INLINE float extremeOf(const Array<Octet<float>, Count> &octets) {
  float most = reduceBlock<Max, Lanes>(octets), least = reduceBlock<Min, Lanes>(octets);
  return most >= -least ? most : least;
}

/// A scale this small is zero once it is stored as f16.
INGOT_INLINE float inverseOf(float scale) { return abs(scale) > 1e-30f ? 1 / scale : 0; }

struct ByteCache : CacheFormat<Vec<u32, 2>, 1> {
  template <int Lanes, int Count>
  INGOT_INLINE static auto encode(const Array<Octet<float>, Count> &octets) {
    float scale = abs(extremeOf<Lanes>(octets)) / 127;
    Array<Stored, Count> stored;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
      stored[index] = {roundToBytes(octets[index], inverseOf(scale)), 0, {f16(scale), 0}};
    return stored;
  }

  INGOT_INLINE static Octet<f16> decode(Stored stored) {
    return bytesToHalves(stored.codes) * stored.scales[0];
  }

  INGOT_INLINE static Codes toBytes(Stored stored) { return stored.codes; }
  INGOT_INLINE static Codes queryBytes(Octet<float> values, float factor) {
    return roundToBytes(values, factor);
  }
};

/// Even elements fill the low half of `codes` and of `high`, and odd ones the high half, so that
/// one shift and one mask give a pair.
INGOT_INLINE CacheOctet<u32> packLevels(Octet<int> levels, float scale, float least = 0) {
  CacheOctet<u32> stored = {0, 0, {f16(scale), f16(least)}};
  INGOT_UNROLLED_FOR (int index = 0; index < 8; ++index) {
    int place = index / 2 + index % 2 * 4;
    stored.codes |= u32(levels[index] & 15) << 4 * place;
    stored.high |= u32(levels[index] >> 4 & 1) << place;
  }
  return stored;
}

/// In the order of the even nibbles of packed levels, then of the odd ones.
INGOT_INLINE Vec<u32, 2> roundInNibbleOrder(Octet<float> values, float factor) {
  return roundToBytes(values.s04152637, factor);
}

/// Evenly spaced levels: from the block's minimum, or else around zero.
template <int Bits, bool HasMinimum>
struct LevelCache : CacheFormat<u32, HasMinimum ? 2 : 1, Bits == 5> {
  static constexpr int top = (1 << Bits) - 1;
  static constexpr int zero = HasMinimum ? 0 : 1 << (Bits - 1);

  template <int Lanes, int Count>
  INGOT_INLINE static auto encode(const Array<Octet<float>, Count> &octets) {
    float least = 0, scale;
    if constexpr (HasMinimum) {
      least = reduceBlock<Min, Lanes>(octets);
      scale = (reduceBlock<Max, Lanes>(octets) - least) / top;
    } else {
      scale = extremeOf<Lanes>(octets) / -zero;
    }
    Array<CacheOctet<u32>, Count> stored;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index) {
      Octet<float> exact = (octets[index] - least) * inverseOf(scale) + (zero + 0.5f);
      Octet<int> levels;
      INGOT_UNROLLED_FOR (int element = 0; element < 8; ++element)
        levels[element] = int(min(exact[element], float(top)));
      stored[index] = packLevels(levels, scale, least);
    }
    return stored;
  }

  INGOT_INLINE static Octet<f16> decode(CacheOctet<u32> stored) {
    u32 high = (stored.high | stored.high << 12) & 0x000f000f;
    // An odd nibble stays where it is: in an f16 of 64 or more, its bits count ones.
    auto pair = [&](int index) {
      int place = index % 2 * 4;
      int base = 1024 >> place;
      u32 fields = bitCast<u32>(HalfPair(f16(base)));
      fields = selectBits(0x000f000f << place, stored.codes >> index / 2 * 8, fields);
      if constexpr (Bits == 5)
        fields = selectBits(0x00100010 << place, high << (4 + place - index), fields);
      return bitCast<HalfPair>(fields) - f16(base + zero);
    };
    Octet<f16> levels = joinPairs(pair(0), pair(1), pair(2), pair(3));
    if constexpr (HasMinimum)
      return levels * stored.scales[0] + stored.scales[1];
    else
      return levels * stored.scales[0];
  }

  INGOT_INLINE static Vec<u32, 2> toBytes(CacheOctet<u32> stored) {
    static_assert(!HasMinimum);
    auto bytes = [&](int odd) {
      u32 levels = stored.codes >> 4 * odd & 0x0f0f0f0f;
      // The product moves every other bit to the fifth of a byte.
      if constexpr (Bits == 5)
        levels |= (stored.high >> odd & 0x55) * 0x00410410 & 0x10101010;
      return (levels + (128 - zero) * 0x01010101) ^ 0x80808080;
    };
    return {bytes(0), bytes(1)};
  }
  INGOT_INLINE static Vec<u32, 2> queryBytes(Octet<float> values, float factor) {
    return roundInNibbleOrder(values, factor);
  }
};

/// IQ4_NL: 16 levels that crowd around zero.
struct NonlinearCache : CacheFormat<u32, 1> {
  static constexpr int level(int index) { return NonlinearLevels::level(index); }

  template <int Lanes, int Count>
  INGOT_INLINE static auto encode(const Array<Octet<float>, Count> &octets) {
    float inverse = inverseOf(extremeOf<Lanes>(octets) / level(0));
    Array<Octet<int>, Count> indices = {};
    Array<Octet<float>, Count> products, squares;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index) {
      Octet<float> values = octets[index];
      INGOT_UNROLLED_FOR (int next = 1; next < 16; ++next) // A true comparison is -1.
        indices[index] -= values * inverse >= (level(next - 1) + level(next)) / 2.0f;
      auto chosen =
          __builtin_convertvector(lookUp(packLevels(indices[index], 0).codes), Octet<float>);
      products[index] = values * values * values * chosen;
      squares[index] = values * values * chosen * chosen;
    }
    // The scale is refitted by least squares, with each element weighted by its square.
    float scale = reduceBlock<Sum, Lanes>(products) * inverseOf(reduceBlock<Sum, Lanes>(squares));
    Array<Stored, Count> stored;
    INGOT_UNROLLED_FOR (int index = 0; index < Count; ++index)
      stored[index] = packLevels(indices[index], scale);
    return stored;
  }

  INGOT_INLINE static Octet<f16> decode(Stored stored) {
    return lookUp(stored.codes) * stored.scales[0];
  }

  /// Each element of two tokens, as a pair. Pairing the codes first takes a quarter of the work.
  INGOT_INLINE static Array<HalfPair, 8> decodeBoth(Stored first, Stored second) {
    HalfPair scales = {first.scales[0], second.scales[0]};
    Array<HalfPair, 8> pairs;
    INGOT_UNROLLED_FOR (int odd = 0; odd < 2; ++odd) {
      u32 codes = pickBytes(second.codes, first.codes, odd ? 0x07060302 : 0x05040100);
      auto levels = bitCast<Array<HalfPair, 4>>(lookUp(codes));
      INGOT_UNROLLED_FOR (int index = 0; index < 4; ++index)
        pairs[2 * index + odd] = levels[index] * scales;
    }
    return pairs;
  }

  INGOT_INLINE static Vec<u32, 2> toBytes(Stored stored) { return levelsOf<0>(stored.codes); }
  INGOT_INLINE static Vec<u32, 2> queryBytes(Octet<float> values, float factor) {
    return roundInNibbleOrder(values, factor);
  }

private:
  static constexpr u64 levelBytes(int first, int bias) {
    u64 bytes = 0;
    for (int index = 0; index < 8; ++index)
      bytes |= u64(u8(level(first + index) + bias)) << 8 * index;
    return bytes;
  }

  /// The levels of the even nibbles and of the odd ones, plus `Bias`, as bytes.
  template <int Bias>
  INGOT_INLINE static Vec<u32, 2> levelsOf(u32 codes) {
    constexpr u64 low = levelBytes(0, Bias), high = levelBytes(8, Bias);
    return {lookUpNibbles<low, high>(codes), lookUpNibbles<low, high>(codes >> 4)};
  }

  INGOT_INLINE static Octet<f16> lookUp(u32 codes) {
    Vec<u32, 2> levels = levelsOf<128>(codes);
    auto pair = [](u32 bytes, u32 selectors) {
      return bitCast<HalfPair>(pickBytes(0x64646464, bytes, selectors)) - f16(1024 + 128);
    };
    constexpr u32 low = 0x04020400, high = 0x04030401;
    return joinPairs(pair(levels[0], low), pair(levels[1], low), pair(levels[0], high),
                     pair(levels[1], high));
  }
};

namespace cache {
using F16 = FloatCache<f16>;
using BF16 = FloatCache<bf16>;
using FP8 = Fp8Cache;
using Q8_0 = ByteCache;
using Q5_1 = LevelCache<5, true>;
using Q5_0 = LevelCache<5, false>;
using Q4_1 = LevelCache<4, true>;
using Q4_0 = LevelCache<4, false>;
using IQ4_NL = NonlinearCache;
} // namespace cache

} // namespace dev
