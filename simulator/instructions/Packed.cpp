// Instructions on several values in a register: packed math, mixed precision and dot products.
#include "simulator/instructions/Lanewise.h"

namespace ingot::sim {
namespace {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;

/// Makes a function on 16-bit values work on both halves of its operands.
template <class Function, class Result, class... Args>
auto onBothHalves(Result (Function::*)(Args...) const) {
  return [](Pair<Args>... pairs) {
    return Pair<Result>{Function{}(pairs.low...), Function{}(pairs.high...)};
  };
}

template <class... Functions>
Definition packed(Functions...) {
  return lanewise(onBothHalves(&Functions::operator())...);
}

template <class T>
void definePackedIntegers(Table &table, std::string_view type) {
  table.define(
      "v_pk_add_*", type,
      packed([](T a, T b) -> T { return a + b; }, [](T a, T b) { return saturate<T>(a + b); }));
  table.define(
      "v_pk_sub_*", type,
      packed([](T a, T b) -> T { return a - b; }, [](T a, T b) { return saturate<T>(a - b); }));
  table.define("v_pk_mad_*", type, packed([](T a, T b, T c) -> T { return int64_t{a} * b + c; }));
  table.define("v_pk_min_*", type, packed([](T a, T b) { return minimum(a, b); }));
  table.define("v_pk_max_*", type, packed([](T a, T b) { return maximum(a, b); }));
}

void definePackedHalves(Table &table) {
  definePackedIntegers<U16>(table, "u16");
  definePackedIntegers<I16>(table, "i16");
  table.define("v_pk_mul_lo_u16", packed([](U16 a, U16 b) -> U16 { return U32{a} * b; }));
  table.define("v_pk_lshlrev_b16", packed([](U16 n, U16 a) -> U16 { return a << (n & 15); }));
  table.define("v_pk_lshrrev_b16", packed([](U16 n, U16 a) -> U16 { return a >> (n & 15); }));
  table.define("v_pk_ashrrev_i16", packed([](U16 n, I16 a) -> I16 { return a >> (n & 15); }));

  table.define("v_pk_add_f16", packed([](Half a, Half b) -> Half { return a + b; }));
  table.define("v_pk_mul_f16", packed([](Half a, Half b) -> Half { return a * b; }));
  table.define("v_pk_fma_f16 v_pk_fmac_f16",
               packed([](Half a, Half b, Half c) { return fusedMultiplyAdd(a, b, c); }));
  table.define("v_pk_min_f16 v_pk_min_num_f16",
               packed([](Half a, Half b) { return minimum(a, b); }));
  table.define("v_pk_max_f16 v_pk_max_num_f16",
               packed([](Half a, Half b) { return maximum(a, b); }));
  table.define("v_pk_minimum_f16", packed([](Half a, Half b) { return strictMinimum(a, b); }));
  table.define("v_pk_maximum_f16", packed([](Half a, Half b) { return strictMaximum(a, b); }));
  table.define("v_pk_minimum3_f16", packed([](Half a, Half b, Half c) {
                 return strictMinimum(strictMinimum(a, b), c);
               }));
  table.define("v_pk_maximum3_f16", packed([](Half a, Half b, Half c) {
                 return strictMaximum(strictMaximum(a, b), c);
               }));
}

/// CDNA's packed f32 math runs as two instructions, one for each register of the result.
Definition packedWords(LanewiseOp op) {
  return [op](Binder &binder) {
    Operand destination = binder.takeDestination();
    Operand sources[3];
    for (unsigned index = 0; index < op.arity; ++index)
      sources[index] = binder.takeSource(Type::Float32);
    BitList select[] = {binder.takeBits("op_sel"), binder.takeBits("op_sel_hi", 7)};
    BitList negate[] = {binder.takeBits("neg_lo"), binder.takeBits("neg_hi")};
    for (unsigned word = 0; word < 2; ++word) {
      Instruction instruction{.execute = op.execute,
                              .destination = binder.wordOf(destination, word),
                              .resultType = op.result,
                              .clamp = binder.takeFlag("clamp")};
      for (unsigned index = 0; index < op.arity; ++index) {
        instruction.sources[index] = binder.wordOf(sources[index], select[word][index]);
        instruction.sources[index].flipMask = U32{negate[word][index]} << 31;
      }
      binder.emit(instruction);
    }
    binder.makeLastTwoSimultaneous();
  };
}

void bindPackedMove(Binder &binder) {
  Operand destination = binder.takeDestination();
  BitList select = binder.takeBits("op_sel");
  binder.ignoreModifiers({"op_sel_hi"});
  for (unsigned word = 0; word < 2; ++word)
    binder.emit({.execute = lanewiseOp([](U32 a) { return a; }).execute,
                 .destination = binder.wordOf(destination, word),
                 .sources = {binder.wordOf(binder.takeSource(), select[word])}});
  binder.makeLastTwoSimultaneous();
}

/// Each source is an f32, or, where op_sel_hi says so, the f16 that op_sel picks.
Definition mixed(LanewiseOp op, bool writesHighHalf = false) {
  return [=](Binder &binder) {
    Instruction instruction{.execute = op.execute,
                            .destination = binder.takeDestination(),
                            .resultType = op.result,
                            .clamp = binder.takeFlag("clamp")};
    if (op.result == Type::Float16)
      selectHalf(instruction.destination, writesHighHalf, Operand::Part::MergedField);
    BitList isHalf = binder.takeBits("op_sel_hi");
    BitList isHigh = binder.takeBits("op_sel");
    for (unsigned index = 0; index < 3; ++index) {
      const Token &token = binder.takeToken();
      Operand &source = instruction.sources[index] = binder.asSource(token, Type::Float32);
      if (!isHalf[index])
        continue;
      source.value = binder.asSource(token, Type::Float16).value;
      selectHalf(source, isHigh[index] || token.highHalf, Operand::Part::WidenedHalf);
    }
    emitLanewise(binder, instruction);
  };
}

template <class Function>
void defineMixed(Table &table, std::string_view name, Function function) {
  LanewiseOp toHalf =
      lanewiseOp([](float a, float b, float c) -> Half { return Function{}(a, b, c); });
  table.define("v_*_mix_f32", name, mixed(lanewiseOp(function)));
  table.define("v_*_mixlo_f16", name, mixed(toHalf));
  table.define("v_*_mixhi_f16", name, mixed(toHalf, /*writesHighHalf=*/true));
}

/// The sum of the products of `Width`-bit fields, each signed if its word's type is.
template <unsigned Width, class A, class B>
int32_t dotFields(A a, B b) {
  U32 sum = 0;
#pragma unroll
  for (unsigned shift = 0; shift < 32; shift += Width)
    sum += toBits(lowField<A>(a >> shift, Width)) * toBits(lowField<B>(b >> shift, Width));
  return sum;
}

template <unsigned Width, class A, class B, class Sum>
Definition integerDot() {
  return lanewise(
      [](A a, B b, Sum c) -> Sum { return dotFields<Width>(a, b) + toBits(c); },
      [](A a, B b, Sum c) { return saturate<Sum>(dotFields<Width>(a, b) + int64_t{c}); });
}

/// On RDNA3 and later the neg_lo bits say which of the two factors are signed.
template <unsigned Width>
Definition mixedSignDot() {
  std::array<Definition, 4> bySigns = {
      integerDot<Width, U32, U32, int32_t>(), integerDot<Width, int32_t, U32, int32_t>(),
      integerDot<Width, U32, int32_t, int32_t>(), integerDot<Width, int32_t, int32_t, int32_t>()};
  return [bySigns](Binder &binder) { bySigns[binder.takeBits("neg_lo").bits & 3](binder); };
}

template <class T>
float dotPairs(Pair<T> a, Pair<T> b, float c) {
  return std::fma(+a.high, +b.high, std::fma(+a.low, +b.low, c));
}

/// CDNA2 flushes f16 denormals in dot and matrix instructions, whatever the mode says.
Definition halfDot() {
  using Halves = Pair<Half>;
  Definition exact = lanewise([](Halves a, Halves b, float c) { return dotPairs(a, b, c); });
  Definition flushing = lanewise([](Halves a, Halves b, float c) {
    return dotPairs<Half>({flushDenormal(a.low), flushDenormal(a.high)},
                          {flushDenormal(b.low), flushDenormal(b.high)}, c);
  });
  return [=](Binder &binder) { (binder.family() == Family::CDNA2 ? flushing : exact)(binder); };
}

void defineDots(Table &table) {
  table.define("v_dot4_i32_i8 v_dot4c_i32_i8", integerDot<8, int32_t, int32_t, int32_t>());
  table.define("v_dot8_i32_i4 v_dot8c_i32_i4", integerDot<4, int32_t, int32_t, int32_t>());
  table.define("v_dot4_u32_u8", integerDot<8, U32, U32, U32>());
  table.define("v_dot8_u32_u4", integerDot<4, U32, U32, U32>());
  table.define("v_dot4_i32_iu8", mixedSignDot<8>());
  table.define("v_dot8_i32_iu4", mixedSignDot<4>());
  table.define("v_dot2_i32_i16 v_dot2c_i32_i16", lanewise([](Pair<I16> a, Pair<I16> b, U32 c) {
                 return c + a.low * b.low + a.high * b.high;
               }));
  table.define("v_dot2_u32_u16", lanewise([](Pair<U16> a, Pair<U16> b, U32 c) {
                 return c + U32{a.low} * b.low + U32{a.high} * b.high;
               }));
  table.define("v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16", halfDot());
  table.define("v_dot2_f32_bf16 v_dot2c_f32_bf16 v_dot2acc_f32_bf16",
               lanewise([](Pair<BFloat> a, Pair<BFloat> b, float c) { return dotPairs(a, b, c); }));
  table.define("v_dot2_f16_f16", lanewise([](Pair<Half> a, Pair<Half> b, Half c) -> Half {
                 return dotPairs(a, b, c);
               }));
}

} // namespace

void definePacked(Table &table) {
  definePackedHalves(table);
  auto fused = [](float a, float b, float c) { return std::fma(a, b, c); };
  table.define("v_pk_add_f32", packedWords(lanewiseOp([](float a, float b) { return a + b; })));
  table.define("v_pk_mul_f32", packedWords(lanewiseOp([](float a, float b) { return a * b; })));
  table.define("v_pk_fma_f32", packedWords(lanewiseOp(fused)));
  table.define("v_pk_mov_b32", bindPackedMove);
  defineMixed(table, "fma", fused);
  defineDots(table);
}

} // namespace ingot::sim
