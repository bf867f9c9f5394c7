// Vector moves, integer arithmetic and bit operations.
#include "simulator/instructions/Lanewise.h"

namespace ingot::sim {
namespace {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

U32 unsigned24(U32 value) { return value & 0xffffff; }
I64 signed24(I32 value) { return lowField(value, 24); }
U64 join(U32 high, U32 low) { return U64{high} << 32 | low; }
U32 selectBits(U32 mask, U32 set, U32 clear) { return (mask & set) | (~mask & clear); }

/// What exists for each of u16, i16, u32 and i32. Sums are formed wide, then cut or saturated.
template <class T>
void defineArithmetic(Table &table, std::string_view type) {
  using Wide = std::conditional_t<sizeof(T) == 2, I32, I64>;
  table.define("v_add_* v_add_nc_*", type,
               lanewise([](T a, T b) -> T { return Wide{a} + b; },
                        [](T a, T b) { return saturate<T>(Wide{a} + b); }));
  table.define("v_sub_* v_sub_nc_*", type,
               lanewise([](T a, T b) -> T { return Wide{a} - b; },
                        [](T a, T b) { return saturate<T>(Wide{a} - b); }));
  if constexpr (std::is_unsigned_v<T>)
    table.define("v_subrev_* v_subrev_nc_*", type,
                 lanewise([](T a, T b) -> T { return b - a; },
                          [](T a, T b) { return saturate<T>(Wide{b} - a); }));

  table.define("v_min_*", type, lanewise([](T a, T b) { return minimum(a, b); }));
  table.define("v_max_*", type, lanewise([](T a, T b) { return maximum(a, b); }));
  table.define("v_min3_*", type, lanewise([](T a, T b, T c) { return minimum(minimum(a, b), c); }));
  table.define("v_max3_*", type, lanewise([](T a, T b, T c) { return maximum(maximum(a, b), c); }));
  table.define("v_med3_*", type, lanewise([](T a, T b, T c) {
                 return maximum(minimum(a, b), minimum(maximum(a, b), c));
               }));
  if constexpr (sizeof(T) == 4) {
    table.define("v_minmax_*", type,
                 lanewise([](T a, T b, T c) { return maximum(minimum(a, b), c); }));
    table.define("v_maxmin_*", type,
                 lanewise([](T a, T b, T c) { return minimum(maximum(a, b), c); }));
    table.define("v_bfe_*", type, lanewise([](T value, U32 offset, U32 count) {
                   return lowField<T>(value >> (offset & 31), count & 31);
                 }));
  } else {
    table.define("v_mad_* v_mad_legacy_*", type,
                 lanewise([](T a, T b, T c) -> T { return toBits(a) * toBits(b) + toBits(c); },
                          [](T a, T b, T c) { return saturate<T>(I64{a} * b + c); }));
  }
}

template <class T>
void defineShifts(Table &table, std::string_view width) {
  using Amount = std::conditional_t<sizeof(T) == 2, U16, U32>;
  using Signed = std::make_signed_t<T>;
  table.define("v_lshlrev_b*", width,
               lanewise([](Amount n, T a) -> T { return a << (n % widthOf<T>); }));
  table.define("v_lshrrev_b*", width,
               lanewise([](Amount n, T a) -> T { return a >> (n % widthOf<T>); }));
  table.define("v_ashrrev_i*", width,
               lanewise([](Amount n, Signed a) -> Signed { return a >> (n % widthOf<T>); }));
}

/// Bit `4a + 2b + c` of the truth table is the result for the bits a, b and c.
template <class T>
Definition threeInputLogic() {
  constexpr LanewiseOp op = lanewiseOp([](T a, T b, T c, U32 truth) -> T {
    auto entry = [truth](unsigned index) { return 0 - ((truth >> index) & 1); };
    auto pair = [&](unsigned index) { return selectBits(c, entry(index + 1), entry(index)); };
    return selectBits(a, selectBits(b, pair(6), pair(4)), selectBits(b, pair(2), pair(0)));
  });
  return [op](Binder &binder) {
    LanewiseOp printed = op;
    printed.arity = 3;
    Instruction instruction = bindLanewise(binder, printed);
    instruction.sources[3] = Operand::constant(binder.takeInteger("bitop3"));
    emitLanewise(binder, instruction);
  };
}

/// Two moves that read before they write.
template <class T>
Definition swapRegisters(LanewiseOp move) {
  return [move](Binder &binder) {
    Instruction forward = bindLanewise(binder, move);
    Instruction backward = forward;
    backward.destination = forward.sources[0];
    backward.sources[0] = forward.destination;
    if constexpr (sizeof(T) == 2) {
      backward.destination.part = Operand::Part::MergedField;
      backward.sources[0].part = Operand::Part::Field;
    }
    binder.emit(forward);
    binder.emit(backward);
    binder.makeLastTwoSimultaneous();
  };
}

template <class T>
void defineLogic(Table &table, std::string_view type) {
  constexpr LanewiseOp move = lanewiseOp([](T a) { return a; });
  table.define(sizeof(T) == 4 ? "v_mov_* v_accvgpr_read_* v_accvgpr_write_* v_accvgpr_mov_*"
                              : "v_mov_*",
               type, plainDefinition(move));
  table.define("v_swap_*", type, swapRegisters<T>(move));
  table.define("v_cndmask_*", type, lanewise([](T a, T b, bool takeB) { return takeB ? b : a; }));
  table.define("v_not_*", type, lanewise([](T a) -> T { return ~a; }));
  table.define("v_and_*", type, lanewise([](T a, T b) -> T { return a & b; }));
  table.define("v_or_*", type, lanewise([](T a, T b) -> T { return a | b; }));
  table.define("v_xor_*", type, lanewise([](T a, T b) -> T { return a ^ b; }));
  table.define("v_bitop3_*", type, threeInputLogic<T>());
}

Flagged<U32> addWithCarry(U32 a, U32 b, bool carry) {
  U32 sum = a + b + carry;
  return {sum, carry ? sum <= a : sum < a};
}

Flagged<U32> subtractWithBorrow(U32 a, U32 b, bool borrow) {
  return {a - b - borrow, borrow ? a <= b : a < b};
}

void defineCarries(Table &table) {
  table.define("v_add_co_u32", lanewise([](U32 a, U32 b) { return addWithCarry(a, b, false); }));
  table.define("v_sub_co_u32",
               lanewise([](U32 a, U32 b) { return subtractWithBorrow(a, b, false); }));
  table.define("v_subrev_co_u32",
               lanewise([](U32 a, U32 b) { return subtractWithBorrow(b, a, false); }));
  table.define("v_addc_co_u32 v_add_co_ci_u32",
               lanewise([](U32 a, U32 b, bool in) { return addWithCarry(a, b, in); }));
  table.define("v_subb_co_u32 v_sub_co_ci_u32",
               lanewise([](U32 a, U32 b, bool in) { return subtractWithBorrow(a, b, in); }));
  table.define("v_subbrev_co_u32 v_subrev_co_ci_u32",
               lanewise([](U32 a, U32 b, bool in) { return subtractWithBorrow(b, a, in); }));
}

void defineProducts(Table &table) {
  table.define("v_mul_lo_u16", lanewise([](U16 a, U16 b) -> U16 { return U32{a} * b; }));
  table.define("v_mul_lo_u32", lanewise([](U32 a, U32 b) { return a * b; }));
  table.define("v_mul_hi_u32", lanewise([](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; }));
  table.define("v_mul_hi_i32", lanewise([](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; }));
  table.define("v_mul_u32_u24",
               lanewise([](U32 a, U32 b) { return unsigned24(a) * unsigned24(b); }));
  table.define("v_mul_i32_i24",
               lanewise([](I32 a, I32 b) -> I32 { return signed24(a) * signed24(b); }));
  table.define("v_mul_hi_u32_u24", lanewise([](U32 a, U32 b) -> U32 {
                 return U64{unsigned24(a)} * unsigned24(b) >> 32;
               }));
  table.define("v_mul_hi_i32_i24",
               lanewise([](I32 a, I32 b) -> I32 { return signed24(a) * signed24(b) >> 32; }));
  table.define("v_mad_u32_u24",
               lanewise([](U32 a, U32 b, U32 c) { return unsigned24(a) * unsigned24(b) + c; }));
  table.define("v_mad_i32_i24",
               lanewise([](I32 a, I32 b, I32 c) -> I32 { return signed24(a) * signed24(b) + c; }));
  table.define("v_mad_u32_u16", lanewise([](U16 a, U16 b, U32 c) { return U32{a} * b + c; }));
  table.define("v_mad_i32_i16", lanewise([](I16 a, I16 b, U32 c) -> U32 { return a * b + c; }));
  table.define("v_mad_u64_u32 v_mad_co_u64_u32", lanewise([](U32 a, U32 b, U64 c) {
                 U64 sum = U64{a} * b + c;
                 return Flagged<U64>{sum, sum < c};
               }));
  table.define("v_mad_i64_i32 v_mad_co_i64_i32", lanewise([](I32 a, I32 b, I64 c) {
                 // The flag is bit 64 of the sum of the sign-extended terms.
                 I64 product = I64{a} * b;
                 U64 sum = toBits(product) + toBits(c);
                 return Flagged<U64>{sum, ((product ^ c) < 0) != (sum < toBits(c))};
               }));
}

void defineFusedPairs(Table &table) {
  table.define("v_add3_u32", lanewise([](U32 a, U32 b, U32 c) { return a + b + c; }));
  table.define("v_or3_b32", lanewise([](U32 a, U32 b, U32 c) { return a | b | c; }));
  table.define("v_xor3_b32", lanewise([](U32 a, U32 b, U32 c) { return a ^ b ^ c; }));
  table.define("v_xnor_b32", lanewise([](U32 a, U32 b) { return ~(a ^ b); }));
  table.define("v_and_or_b32", lanewise([](U32 a, U32 b, U32 c) { return (a & b) | c; }));
  table.define("v_xad_u32", lanewise([](U32 a, U32 b, U32 c) { return (a ^ b) + c; }));
  table.define("v_lshl_or_b32", lanewise([](U32 a, U32 n, U32 c) { return a << (n & 31) | c; }));
  table.define("v_lshl_add_u32", lanewise([](U32 a, U32 n, U32 c) { return (a << (n & 31)) + c; }));
  table.define("v_lshl_add_u64", lanewise([](U64 a, U32 n, U64 c) { return (a << (n & 7)) + c; }));
  table.define("v_add_lshl_u32", lanewise([](U32 a, U32 b, U32 n) { return (a + b) << (n & 31); }));
  table.define("v_sad_u32",
               lanewise([](U32 a, U32 b, U32 c) { return maximum(a, b) - minimum(a, b) + c; }));
  table.define("v_sad_u8", lanewise([](U32 a, U32 b, U32 sum) {
#pragma unroll
                 for (unsigned shift = 0; shift < 32; shift += 8)
                   sum += std::abs(I32((a >> shift) & 0xff) - I32((b >> shift) & 0xff));
                 return sum;
               }));
}

U32 permutedByte(U32 high, U32 low, U32 selector) {
  U32 byte = ((selector & 4 ? high : low) >> (selector & 3) * 8) & 0xff;
  U32 sign = ((selector & 2 ? high : low) >> (selector & 1 ? 31 : 15)) & 1;
  return selector < 8 ? byte : selector < 12 ? sign * 0xff : selector == 12 ? 0 : 0xff;
}

void defineBitFields(Table &table) {
  table.define("v_bfi_b32",
               lanewise([](U32 mask, U32 a, U32 b) { return selectBits(mask, a, b); }));
  table.define("v_bfm_b32", lanewise([](U32 count, U32 offset) {
                 return ((1U << (count & 31)) - 1) << (offset & 31);
               }));
  table.define("v_bfrev_b32", lanewise([](U32 a) { return __builtin_bitreverse32(a); }));
  table.define("v_alignbit_b32",
               lanewise([](U32 a, U32 b, U16 n) -> U32 { return join(a, b) >> (n & 31); }));
  table.define("v_alignbyte_b32",
               lanewise([](U32 a, U32 b, U16 n) -> U32 { return join(a, b) >> (n & 3) * 8; }));
  table.define("v_perm_b32", lanewise([](U32 high, U32 low, U32 selectors) {
                 U32 result = 0;
#pragma unroll
                 for (unsigned shift = 0; shift < 32; shift += 8)
                   result |= permutedByte(high, low, (selectors >> shift) & 0xff) << shift;
                 return result;
               }));
  table.define("v_bcnt_u32_b32", lanewise([](U32 a, U32 b) { return std::popcount(a) + b; }));
  table.define("v_ffbh_u32 v_clz_i32_u32", lanewise([](U32 a) { return leadingZeros(a); }));
  table.define("v_ffbl_b32 v_ctz_i32_b32", lanewise([](U32 a) { return trailingZeros(a); }));
  table.define("v_ffbh_i32 v_cls_i32",
               lanewise([](I32 a) { return leadingZeros<U32>(a < 0 ? ~a : a); }));
}

} // namespace

void defineVectorInteger(Table &table) {
  defineArithmetic<U16>(table, "u16");
  defineArithmetic<I16>(table, "i16");
  defineArithmetic<U32>(table, "u32");
  defineArithmetic<I32>(table, "i32");
  defineShifts<U16>(table, "16");
  defineShifts<U32>(table, "32");
  defineShifts<U64>(table, "64");
  defineLogic<U16>(table, "b16");
  defineLogic<U32>(table, "b32");
  table.define("v_mov_b64", lanewise([](U64 a) { return a; }));
  defineCarries(table);
  defineProducts(table);
  defineFusedPairs(table);
  defineBitFields(table);
}

} // namespace ingot::sim
