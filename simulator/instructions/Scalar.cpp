// The scalar ALU.
//
// Each instruction is a function of its sources. A `bool` parameter is SCC; a `bool` result, or
// the flag of a `Flagged` one, sets SCC. A source that is not printed is the destination.
#include "simulator/instructions/Compare.h"
#include "simulator/instructions/Table.h"
#include "simulator/machine/Wave.h"

#include <utility>

namespace ingot::sim {
namespace {

using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

template <class T>
T readScalar(const Wave &wave, const Operand &operand) {
  if constexpr (std::same_as<T, bool>)
    return wave.scc;
  else if constexpr (sizeof(T) == 8)
    return fromBits<T>(wave.read64(operand));
  else
    return fromBits<T>(wave.read32(operand));
}

template <class T>
void writeScalar(Wave &wave, unsigned number, T result) {
  if constexpr (std::same_as<T, bool>) {
    wave.scc = result;
  } else if constexpr (IsFlagged<T>) {
    writeScalar(wave, number, result.value);
    wave.scc = result.flag;
  } else if constexpr (sizeof(T) == 8) {
    wave.setScalarPair(number, toBits(result));
  } else {
    wave.scalars[number] = toBits(result);
  }
}

template <class Function, class... Args>
void executeScalar(Wave &wave, const Instruction &instruction) {
  auto result = [&]<size_t... Index>(std::index_sequence<Index...>) {
    return Function{}(readScalar<Args>(wave, instruction.sources[Index])...);
  }(std::index_sequence_for<Args...>{});
  writeScalar(wave, instruction.destination.value, result);
}

/// The 16-bit immediate of s_movk_i32, s_cmpk_lt_i32 and the like is printed without its sign.
bool hasSignedImmediate(std::string_view mnemonic) {
  return mnemonic.ends_with("_i32") && mnemonic.substr(5, 2) == "k_";
}

Definition bindScalar(Handler execute, Type result, const std::vector<Type> &sources) {
  return [=](Binder &binder) {
    Instruction instruction{.execute = execute};
    if (result != Type::Flag)
      instruction.destination = binder.takeDestination();
    for (size_t index = 0; index < sources.size() && sources[index] != Type::Flag; ++index) {
      Operand &source = instruction.sources[index];
      source = binder.remainingOperands() != 0 ? binder.takeSource(sources[index])
                                               : instruction.destination;
      if (source.file == Operand::File::Constant && hasSignedImmediate(binder.statement.mnemonic))
        source.value = static_cast<int16_t>(source.value);
    }
    binder.emit(instruction);
  };
}

template <class Function, class Result, class... Args>
Definition describe(Result (Function::*)(Args...) const) {
  return bindScalar(executeScalar<Function, Args...>, typeOf<Result>(), {typeOf<Args>()...});
}

template <class Function>
Definition scalar(Function) {
  return describe(&Function::operator());
}

template <class T>
Flagged<T> testNonZero(T value) {
  return {value, value != 0};
}

Flagged<U32> withCarry(U64 wide) { return {static_cast<U32>(wide), wide >> 32 != 0}; }
Flagged<I32> withOverflow(I64 wide) { return {static_cast<I32>(wide), wide != I32(wide)}; }

void defineArithmetic(Table &table) {
  table.define("s_add_u32 s_add_co_u32",
               scalar([](U32 a, U32 b) { return withCarry(U64{a} + b); }));
  table.define("s_sub_u32 s_sub_co_u32",
               scalar([](U32 a, U32 b) { return withCarry(U64{a} - b); }));
  table.define("s_addc_u32 s_add_co_ci_u32",
               scalar([](U32 a, U32 b, bool scc) { return withCarry(U64{a} + b + scc); }));
  table.define("s_subb_u32 s_sub_co_ci_u32",
               scalar([](U32 a, U32 b, bool scc) { return withCarry(U64{a} - b - scc); }));
  table.define("s_add_i32 s_add_co_i32 s_addk_i32 s_addk_co_i32",
               scalar([](I32 a, I32 b) { return withOverflow(I64{a} + b); }));
  table.define("s_sub_i32 s_sub_co_i32",
               scalar([](I32 a, I32 b) { return withOverflow(I64{a} - b); }));
  table.define("s_add_nc_u64", scalar([](U64 a, U64 b) { return a + b; }));
  table.define("s_sub_nc_u64", scalar([](U64 a, U64 b) { return a - b; }));
  table.define("s_mul_u64", scalar([](U64 a, U64 b) { return a * b; }));
  table.define("s_mul_i32 s_mulk_i32", scalar([](U32 a, U32 b) { return a * b; }));
  table.define("s_mul_hi_u32", scalar([](U32 a, U32 b) -> U32 { return U64{a} * b >> 32; }));
  table.define("s_mul_hi_i32", scalar([](I32 a, I32 b) -> I32 { return I64{a} * b >> 32; }));
  table.define("s_lshl1_add_u32", scalar([](U32 a, U32 b) { return withCarry(U64{a} * 2 + b); }));
  table.define("s_lshl2_add_u32", scalar([](U32 a, U32 b) { return withCarry(U64{a} * 4 + b); }));
  table.define("s_lshl3_add_u32", scalar([](U32 a, U32 b) { return withCarry(U64{a} * 8 + b); }));
  table.define("s_lshl4_add_u32", scalar([](U32 a, U32 b) { return withCarry(U64{a} * 16 + b); }));
  table.define("s_abs_i32", scalar([](I32 a) { return testNonZero<U32>(std::abs(I64{a})); }));
  table.define("s_absdiff_i32",
               scalar([](U32 a, U32 b) { return testNonZero<U32>(std::abs(I64{I32(a - b)})); }));
  table.define("s_sext_i32_i8", scalar([](I32 a) { return lowField(a, 8); }));
  table.define("s_sext_i32_i16", scalar([](I32 a) { return lowField(a, 16); }));
  table.define("s_pack_ll_b32_b16", scalar([](U32 a, U32 b) { return (a & 0xffff) | b << 16; }));
  table.define("s_pack_lh_b32_b16",
               scalar([](U32 a, U32 b) { return (a & 0xffff) | (b & 0xffff0000); }));
  table.define("s_pack_hl_b32_b16", scalar([](U32 a, U32 b) { return a >> 16 | b << 16; }));
  table.define("s_pack_hh_b32_b16",
               scalar([](U32 a, U32 b) { return a >> 16 | (b & 0xffff0000); }));
}

template <class T>
void defineCompares(Table &table, std::string_view type) {
  forEachCondition<T>(std::integral<T> ? "lg" : "neq", [&](const char *condition, auto function) {
    table.define("s_cmp_* s_cmpk_*", fmt::format("{}_{}", condition, type), scalar(function));
  });
}

template <class T>
void defineOrdering(Table &table, std::string_view type) {
  defineCompares<T>(table, type);
  table.define("s_min_*", type, scalar([](T a, T b) { return Flagged<T>{minimum(a, b), a < b}; }));
  table.define("s_max_*", type, scalar([](T a, T b) { return Flagged<T>{maximum(a, b), a >= b}; }));
}

/// Combines a source with EXEC into EXEC, and returns the old EXEC or the new one.
template <class T, class Function, bool ReturnsOld>
void combineWithExec(Wave &wave, const Instruction &instruction) {
  T old = readScalar<T>(wave, Operand::scalar(Exec));
  T updated = Function{}(readScalar<T>(wave, instruction.sources[0]), old);
  writeScalar(wave, Exec, testNonZero(updated));
  writeScalar(wave, instruction.destination.value, ReturnsOld ? old : updated);
}

template <class T, class Function>
void defineBitwise(Table &table, std::initializer_list<std::string_view> names, Function) {
  constexpr Type type = typeOf<T>();
  for (std::string_view name : names) {
    table.define(fmt::format("s_{}_b{}", name, widthOf<T>),
                 scalar([](T a, T b) { return testNonZero(Function{}(a, b)); }));
    table.define(fmt::format("s_{}_saveexec_b{}", name, widthOf<T>),
                 bindScalar(combineWithExec<T, Function, true>, type, {type}));
    table.define(fmt::format("s_{}_wrexec_b{}", name, widthOf<T>),
                 bindScalar(combineWithExec<T, Function, false>, type, {type}));
  }
}

template <class T>
void defineLogic(Table &table) {
  defineBitwise<T>(table, {"and"}, [](T a, T b) { return a & b; });
  defineBitwise<T>(table, {"or"}, [](T a, T b) { return a | b; });
  defineBitwise<T>(table, {"xor"}, [](T a, T b) { return a ^ b; });
  defineBitwise<T>(table, {"nand"}, [](T a, T b) { return ~(a & b); });
  defineBitwise<T>(table, {"nor"}, [](T a, T b) { return ~(a | b); });
  defineBitwise<T>(table, {"xnor"}, [](T a, T b) { return ~(a ^ b); });
  defineBitwise<T>(table, {"andn1", "and_not0"}, [](T a, T b) { return ~a & b; });
  defineBitwise<T>(table, {"andn2", "and_not1"}, [](T a, T b) { return a & ~b; });
  defineBitwise<T>(table, {"orn1", "or_not0"}, [](T a, T b) { return ~a | b; });
  defineBitwise<T>(table, {"orn2", "or_not1"}, [](T a, T b) { return a | ~b; });
}

template <class T>
Flagged<T> extractField(T value, U32 field) {
  return testNonZero(lowField<T>(value >> (field % widthOf<T>), bitField(field, 22, 16)));
}

template <class T>
T bitAt(U32 index) {
  return T{1} << (index % widthOf<T>);
}

template <class T>
void defineBits(Table &table, std::string_view width) {
  using Signed = std::make_signed_t<T>;
  auto define = [&](std::string_view names, auto function) {
    table.define(names, width, scalar(function));
  };
  defineLogic<T>(table);
  define("s_mov_b* s_movk_i*", [](T a) { return a; });
  define("s_cselect_b* s_cmov_b* s_cmovk_i*", [](T a, T b, bool scc) { return scc ? a : b; });
  define("s_not_b*", [](T a) { return testNonZero<T>(~a); });
  define("s_lshl_b*", [](T a, U32 n) { return testNonZero<T>(a << (n % widthOf<T>)); });
  define("s_lshr_b*", [](T a, U32 n) { return testNonZero<T>(a >> (n % widthOf<T>)); });
  define("s_ashr_i*", [](Signed a, U32 n) { return testNonZero<T>(a >> (n % widthOf<T>)); });
  define("s_bfe_u*", [](T a, U32 field) { return extractField(a, field); });
  define("s_bfe_i*", [](Signed a, U32 field) { return extractField(a, field); });
  define("s_bfm_b*",
         [](U32 count, U32 offset) -> T { return (bitAt<T>(count) - 1) << (offset % widthOf<T>); });
  define("s_brev_b*", [](T a) -> T { return __builtin_bitreverse64(a) >> (64 - widthOf<T>); });
  define("s_bitset0_b*", [](U32 index, T a) -> T { return a & ~bitAt<T>(index); });
  define("s_bitset1_b*", [](U32 index, T a) -> T { return a | bitAt<T>(index); });
  define("s_bitcmp0_b*", [](T a, U32 index) { return (a & bitAt<T>(index)) == 0; });
  define("s_bitcmp1_b*", [](T a, U32 index) { return (a & bitAt<T>(index)) != 0; });
  define("s_bcnt0_i32_b*", [](T a) { return testNonZero(std::popcount<T>(~a)); });
  define("s_bcnt1_i32_b*", [](T a) { return testNonZero(std::popcount(a)); });
  define("s_ff0_i32_b*", [](T a) { return trailingZeros<T>(~a); });
  define("s_ff1_i32_b* s_ctz_i32_b*", [](T a) { return trailingZeros(a); });
  define("s_flbit_i32_b* s_clz_i32_u*", [](T a) { return leadingZeros(a); });
  define(sizeof(T) == 4 ? "s_flbit_i32 s_cls_i32" : "s_flbit_i32_i64 s_cls_i32_i64",
         [](Signed a) { return leadingZeros<T>(a < 0 ? ~a : a); });
}

template <class T>
void defineFloats(Table &table, std::string_view type) {
  auto define = [&](std::string_view names, auto function) {
    table.define(names, type, scalar(function));
  };
  defineCompares<T>(table, type);
  define("s_add_*", [](T a, T b) -> T { return a + b; });
  define("s_sub_*", [](T a, T b) -> T { return a - b; });
  define("s_mul_*", [](T a, T b) -> T { return a * b; });
  define("s_fmac_* s_fmaak_* s_fmamk_*", [](T a, T b, T c) { return fusedMultiplyAdd(a, b, c); });
  define("s_min_* s_min_num_*", [](T a, T b) { return minimum(a, b); });
  define("s_max_* s_max_num_*", [](T a, T b) { return maximum(a, b); });
  define("s_minimum_*", [](T a, T b) { return strictMinimum(a, b); });
  define("s_maximum_*", [](T a, T b) { return strictMaximum(a, b); });
  define("s_floor_*", [](T a) -> T { return std::floor(+a); });
  define("s_ceil_*", [](T a) -> T { return std::ceil(+a); });
  define("s_trunc_*", [](T a) -> T { return std::trunc(+a); });
  define("s_rndne_*", [](T a) -> T { return std::rint(+a); });
}

void defineFloatConversions(Table &table) {
  table.define("s_cvt_f32_i32", scalar([](I32 a) -> float { return a; }));
  table.define("s_cvt_f32_u32", scalar([](U32 a) -> float { return a; }));
  table.define("s_cvt_i32_f32", scalar([](float a) { return toInteger<I32>(a); }));
  table.define("s_cvt_u32_f32", scalar([](float a) { return toInteger<U32>(a); }));
  table.define("s_cvt_f16_f32", scalar([](float a) -> Half { return a; }));
  table.define("s_cvt_f32_f16", scalar([](Half a) -> float { return a; }));
  table.define("s_cvt_hi_f32_f16", scalar([](Pair<Half> a) -> float { return a.high; }));
  table.define("s_cvt_pk_rtz_f16_f32", scalar([](float a, float b) {
                 return Pair<Half>{roundTowardZero(a), roundTowardZero(b)};
               }));
}

} // namespace

void defineScalar(Table &table) {
  defineArithmetic(table);
  defineOrdering<U32>(table, "u32");
  defineOrdering<I32>(table, "i32");
  defineCompares<U64>(table, "u64");
  defineBits<U32>(table, "32");
  defineBits<U64>(table, "64");
  defineFloats<float>(table, "f32");
  defineFloats<Half>(table, "f16");
  defineFloatConversions(table);
}

} // namespace ingot::sim
