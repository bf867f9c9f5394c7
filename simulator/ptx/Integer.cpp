// Instructions on integers, bits and predicates.
#include "simulator/ptx/Compute.h"

#include <algorithm>

namespace ingot::sim::ptx {
namespace {

using U32 = uint32_t;
using U64 = uint64_t;

template <class T>
constexpr U32 bitsOf = 8 * sizeof(T);

const Type &takeNumberType(Decoder &decoder) {
  return decoder.takeType({"s16", "u16", "s32", "u32", "s64", "u64"});
}

void takeLogicType(Decoder &decoder) { decoder.takeType({"pred", "b16", "b32", "b64"}); }

template <class Signed>
void withSignOf(const Type &type, auto visit) {
  if (type.kind == Kind::Signed)
    return visit(Signed());
  visit(std::make_unsigned_t<Signed>());
}

/// Calls `visit` with a zero of the host's type for an integer type of 16 bits or more.
void withHostType(const Type &type, auto visit) {
  if (type.bits == 16)
    return withSignOf<int16_t>(type, visit);
  if (type.bits == 32)
    return withSignOf<int32_t>(type, visit);
  withSignOf<int64_t>(type, visit);
}

template <class T>
U64 highProduct(T a, T b) {
  return static_cast<__uint128_t>(a) * static_cast<__uint128_t>(b) >> bitsOf<T>;
}

/// `mul` is `mad` without its addend.
template <class... Addend>
void decodeProduct(Decoder &decoder) {
  unsigned part = decoder.requireOneOf({"lo", "hi", "wide"});
  const Type &type = takeNumberType(decoder);
  if (part == 0)
    return compute(decoder, [](U64 a, U64 b, Addend... c) { return ((a * b) + ... + c); });
  if (part == 2 && type.bits == 64)
    reject("unknown modifier .wide");
  withHostType(type, [&]<class T>(T) {
    if (part == 1)
      compute(decoder, [](T a, T b, Addend... c) { return (highProduct(a, b) + ... + c); });
    else
      compute(decoder, [](T a, T b, Addend... c) { return ((U64(a) * U64(b)) + ... + c); });
  });
}

U32 joinHalves(U32 low, U32 high) { return (low & 0xffff) | high << 16; }

void decodeSum(Decoder &decoder) {
  const Type &type = decoder.takeType({"s16", "u16", "s32", "u32", "s64", "u64", "s16x2", "u16x2"});
  if (type.count == 2)
    compute(decoder, [](U32 a, U32 b) { return joinHalves(a + b, (a >> 16) + (b >> 16)); });
  else
    compute(decoder, [](U64 a, U64 b) { return a + b; });
}

template <bool Largest, class T>
T extreme(T a, T b) {
  return Largest ? std::max(a, b) : std::min(a, b);
}

template <bool Largest>
void decodeExtreme(Decoder &decoder) {
  if (decoder.take("relu")) {
    decoder.takeType({"s32"});
    return compute(decoder, [](int a, int b) { return std::max(extreme<Largest>(a, b), 0); });
  }
  const Type &type = decoder.takeType({"s16", "u16", "s32", "u32", "s64", "u64", "s16x2", "u16x2"});
  withHostType(type, [&]<class T>(T) {
    if constexpr (sizeof(T) == 2)
      if (type.count == 2)
        return compute(decoder, [](U32 a, U32 b) {
          return joinHalves(extreme<Largest, T>(a, b), extreme<Largest, T>(a >> 16, b >> 16));
        });
    compute(decoder, [](T a, T b) { return extreme<Largest>(a, b); });
  });
}

/// The manual leaves a division by zero unspecified. Here it gives all ones.
template <bool Remainder>
void decodeDivision(Decoder &decoder) {
  withHostType(takeNumberType(decoder), [&]<class T>(T) {
    compute(decoder, [](T a, T b) -> U64 {
      if (b == 0)
        return ~U64{0};
      if (std::is_signed_v<T> && b == T(-1))
        return Remainder ? 0 : -U64(a);
      return Remainder ? a % b : a / b;
    });
  });
}

void decodeShiftRight(Decoder &decoder) {
  const Type &type =
      decoder.takeType({"b16", "b32", "b64", "s16", "s32", "s64", "u16", "u32", "u64"});
  withHostType(type, [&]<class T>(T) {
    compute(decoder, [](T a, U32 count) -> T {
      return count < bitsOf<T> || std::is_signed_v<T> ? a >> std::min(count, bitsOf<T> - 1) : 0;
    });
  });
}

U64 lowOnes(U32 count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }

template <class T>
U64 extractField(T a, U32 start, U32 length) {
  start &= 0xff;
  length &= 0xff;
  U32 inside = start < bitsOf<T> ? std::min(length, bitsOf<T> - start) : 0;
  bool sign =
      std::is_signed_v<T> && length != 0 && (a >> std::min(start + length - 1, bitsOf<T> - 1) & 1);
  return (U64(a) >> start % 64 & lowOnes(inside)) | (sign ? ~lowOnes(inside) : 0);
}

U64 insertField(U64 field, U64 base, U32 start, U32 length) {
  start &= 0xff;
  if (start >= 64)
    return base;
  U64 mask = lowOnes(length & 0xff) << start;
  return (base & ~mask) | (field << start & mask);
}

template <bool Left, bool Clamps>
void computeFunnel(Decoder &decoder) {
  compute(decoder, [](U32 low, U32 high, U32 count) {
    count = Clamps ? std::min(count, 32U) : count % 32;
    return (U64{high} << 32 | low) >> (Left ? 32 - count : count);
  });
}

void decodeFunnel(Decoder &decoder) {
  bool isLeft = decoder.requireOneOf({"r", "l"});
  bool clamps = decoder.requireOneOf({"wrap", "clamp"});
  decoder.takeType({"b32"});
  if (isLeft)
    clamps ? computeFunnel<true, true>(decoder) : computeFunnel<true, false>(decoder);
  else
    clamps ? computeFunnel<false, true>(decoder) : computeFunnel<false, false>(decoder);
}

/// The top bit of a selector spreads the sign of the byte that it picks.
U32 permuteBytes(U32 low, U32 high, U32 selectors) {
  U32 result = 0;
  for (unsigned byte = 0; byte < 4; ++byte, selectors >>= 4) {
    auto picked = static_cast<int8_t>((U64{high} << 32 | low) >> 8 * (selectors & 7));
    result |= U32{static_cast<uint8_t>(selectors & 8 ? picked >> 7 : picked)} << 8 * byte;
  }
  return result;
}

U32 lookUpBits(U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

template <class A, class B>
void computeDot(Decoder &decoder) {
  compute(decoder, [](U32 a, U32 b, U32 sum) {
    for (unsigned shift = 0; shift < 32; shift += 8)
      sum += A(a >> shift) * B(b >> shift);
    return sum;
  });
}

void decodeDot(Decoder &decoder) {
  bool isASigned = decoder.takeType({"s32", "u32"}).kind == Kind::Signed;
  bool isBSigned = decoder.takeType({"s32", "u32"}).kind == Kind::Signed;
  if (isASigned)
    isBSigned ? computeDot<int8_t, int8_t>(decoder) : computeDot<int8_t, uint8_t>(decoder);
  else
    isBSigned ? computeDot<uint8_t, int8_t>(decoder) : computeDot<uint8_t, uint8_t>(decoder);
}

void decodeIntegerComparison(Decoder &decoder) {
  const Type &type =
      decoder.takeType({"b16", "b32", "b64", "s16", "s32", "s64", "u16", "u32", "u64"});
  // The position of each is one less than the relations that it stands for.
  decoder.instruction.variant = 1 + decoder.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
  decoder.destination();
  decoder.sources(2);
  withHostType(type, [&]<class T>(T) { decoder.instruction.run = setPredicate<T>; });
}

void defineNumbers(Definitions &definitions) {
  definitions["add"] = decodeSum;
  definitions["sub"] = [](Decoder &decoder) {
    takeNumberType(decoder);
    compute(decoder, [](U64 a, U64 b) { return a - b; });
  };
  definitions["neg"] = [](Decoder &decoder) {
    decoder.takeType({"s16", "s32", "s64"});
    compute(decoder, [](U64 a) { return -a; });
  };
  definitions["abs"] = [](Decoder &decoder) {
    withHostType(decoder.takeType({"s16", "s32", "s64"}), [&]<class T>(T) {
      compute(decoder, [](T a) { return a > 0 ? U64(a) : -U64(a); });
    });
  };
  definitions["mul"] = decodeProduct<>;
  definitions["mad"] = decodeProduct<U64>;
  definitions["div"] = decodeDivision<false>;
  definitions["rem"] = decodeDivision<true>;
  definitions["min"] = decodeExtreme<false>;
  definitions["max"] = decodeExtreme<true>;
  definitions["dp4a"] = decodeDot;
  definitions["setp"] = decodeIntegerComparison;
  definitions["selp"] = [](Decoder &decoder) {
    decoder.takeType();
    compute(decoder, [](U64 a, U64 b, bool first) { return first ? a : b; });
  };
}

void defineLogic(Definitions &definitions) {
  definitions["and"] = [](Decoder &decoder) {
    takeLogicType(decoder);
    compute(decoder, [](U64 a, U64 b) { return a & b; });
  };
  definitions["or"] = [](Decoder &decoder) {
    takeLogicType(decoder);
    compute(decoder, [](U64 a, U64 b) { return a | b; });
  };
  definitions["xor"] = [](Decoder &decoder) {
    takeLogicType(decoder);
    compute(decoder, [](U64 a, U64 b) { return a ^ b; });
  };
  definitions["not"] = [](Decoder &decoder) {
    takeLogicType(decoder);
    compute(decoder, [](U64 a) { return ~a; });
  };
  definitions["lop3"] = [](Decoder &decoder) {
    decoder.takeType({"b32"});
    compute(decoder, [](U32 a, U32 b, U32 c, U32 table) { return lookUpBits(a, b, c, table); });
  };
  definitions["shl"] = [](Decoder &decoder) {
    decoder.takeType({"b16", "b32", "b64"});
    compute(decoder, [](U64 a, U32 count) { return count < 64 ? a << count : 0; });
  };
  definitions["shr"] = decodeShiftRight;
  definitions["shf"] = decodeFunnel;
}

void defineBitFields(Definitions &definitions) {
  definitions["popc"] = [](Decoder &decoder) {
    if (decoder.takeType({"b32", "b64"}).bits == 32)
      compute(decoder, [](U32 a) { return std::popcount(a); });
    else
      compute(decoder, [](U64 a) { return std::popcount(a); });
  };
  definitions["clz"] = [](Decoder &decoder) {
    if (decoder.takeType({"b32", "b64"}).bits == 32)
      compute(decoder, [](U32 a) { return std::countl_zero(a); });
    else
      compute(decoder, [](U64 a) { return std::countl_zero(a); });
  };
  definitions["brev"] = [](Decoder &decoder) {
    decoder.takeType({"b32"});
    compute(decoder, [](U32 a) { return __builtin_bitreverse32(a); });
  };
  definitions["bfe"] = [](Decoder &decoder) {
    withHostType(decoder.takeType({"s32", "u32", "s64", "u64"}), [&]<class T>(T) {
      compute(decoder, [](T a, U32 start, U32 length) { return extractField(a, start, length); });
    });
  };
  definitions["bfi"] = [](Decoder &decoder) {
    decoder.takeType({"b32", "b64"});
    compute(decoder, [](U64 field, U64 base, U32 start, U32 length) {
      return insertField(field, base, start, length);
    });
  };
  definitions["bmsk"] = [](Decoder &decoder) {
    decoder.require("clamp");
    decoder.takeType({"b32"});
    compute(decoder, [](U32 start, U32 length) { return lowOnes(length) << std::min(start, 32U); });
  };
  definitions["prmt"] = [](Decoder &decoder) {
    decoder.takeType({"b32"});
    compute(decoder, [](U32 low, U32 high, U32 picks) { return permuteBytes(low, high, picks); });
  };
}

} // namespace

void defineIntegerArithmetic(Definitions &definitions) {
  defineNumbers(definitions);
  defineLogic(definitions);
  defineBitFields(definitions);
}

} // namespace ingot::sim::ptx
