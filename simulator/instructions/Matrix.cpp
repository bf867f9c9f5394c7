// WMMA and MFMA: D = A B + C on fragments spread over a wave's lanes.
//
// In every layout, the lanes form groups of `size`. Lane n of a group holds values of row n of A
// and of column n of B, and A and B order k alike. Each register of D holds one row in each group.
#include "simulator/instructions/Float8.h"
#include "simulator/instructions/Numbers.h"
#include "simulator/instructions/Table.h"
#include "simulator/machine/Fault.h"
#include "simulator/machine/Lanes.h"

#include <cstring>

namespace ingot::sim {
namespace {

enum class Element : uint8_t {
  Float32,
  Float16,
  FlushedFloat16,
  BFloat16,
  Signed8,
  Unsigned8,
  E4M3,
  E5M2,
  E4M3Fnuz,
  E5M2Fnuz,
};

enum class Layout : uint8_t { Rdna3, Rdna4, Cdna };

/// Kept in `Instruction::immediate`.
struct Shape {
  Element a;
  Element b;
  Layout layout;
  uint8_t size; ///< D is size by size.
};

constexpr unsigned tileSize = 16;
constexpr unsigned maxSize = 32;
/// Of 16x16x64 and 32x32x32.
constexpr unsigned maxFactorValues = 1024;
using Row = float __attribute__((ext_vector_type(tileSize)));

/// Widens the first `lanes` lanes of each register. The result is k after k, `size` values each.
template <unsigned Width, class Decode>
unsigned unpackAs(const Wave &wave, const Operand &operand, size_t lanes, float *values,
                  Decode decode) {
  const uint32_t *words = wave.registers(operand);
  float *next = values;
  for (unsigned index = 0; index < operand.words; ++index, words += wave.lanes) {
    for (size_t first = 0; first < lanes; first += tileSize) {
      INGOT_EACH_LANE
      for (size_t lane = 0; lane < tileSize; ++lane) {
        uint32_t word = words[first + lane];
#pragma unroll
        for (unsigned part = 0; part < 32 / Width; ++part)
          next[part * lanes + first + lane] = decode(word >> (part * Width));
      }
    }
    next += 32 / Width * lanes;
  }
  return next - values;
}

/// Returns the number of values. Products of 8-bit integers, and their sums, are exact in f32.
unsigned unpack(const Wave &wave, const Operand &operand, Element element, size_t lanes,
                float *values) {
  switch (element) {
  case Element::Float32:
    return unpackAs<32>(wave, operand, lanes, values,
                        [](uint32_t x) { return fromBits<float>(x); });
  case Element::Float16:
    return unpackAs<16>(wave, operand, lanes, values, [](uint32_t x) { return fromBits<Half>(x); });
  case Element::FlushedFloat16:
    return unpackAs<16>(wave, operand, lanes, values,
                        [](uint32_t x) { return flushDenormal(fromBits<Half>(x)); });
  case Element::BFloat16:
    return unpackAs<16>(wave, operand, lanes, values,
                        [](uint32_t x) { return fromBits<BFloat>(x); });
  case Element::Signed8:
    return unpackAs<8>(wave, operand, lanes, values,
                       [](uint32_t x) { return lowField<int32_t>(x, 8); });
  case Element::Unsigned8:
    return unpackAs<8>(wave, operand, lanes, values,
                       [](uint32_t x) -> int32_t { return x & 0xff; });
  default:
    auto format = static_cast<Float8>(static_cast<int>(element) - static_cast<int>(Element::E4M3));
    return unpackAs<8>(wave, operand, lanes, values,
                       [format](uint32_t x) { return decodeFloat8(format, x); });
  }
}

/// `product[i][j]` is the sum over k of `a[k][i] * b[k][j]`. Both versions add in the same order.
[[gnu::target_clones("arch=x86-64-v4", "default")]] void
multiply(const float *a, const float *b, size_t size, size_t count, float *product) {
  constexpr unsigned rowsAtOnce = 4;
  for (size_t column = 0; column < size; column += tileSize) {
    for (size_t row = 0; row < size; row += rowsAtOnce) {
      Row sums[rowsAtOnce] = {};
      for (size_t start = 0; start < count; start += size) {
        Row right;
        std::memcpy(&right, b + start + column, sizeof right);
#pragma unroll
        for (unsigned index = 0; index < rowsAtOnce; ++index)
          sums[index] = __builtin_elementwise_fma(Row(a[start + row + index]), right, sums[index]);
      }
#pragma unroll
      for (unsigned index = 0; index < rowsAtOnce; ++index)
        std::memcpy(product + (row + index) * size + column, &sums[index], sizeof(Row));
    }
  }
}

/// The row of D that a register holds in a group of lanes.
unsigned rowOf(Shape shape, unsigned index, unsigned group) {
  switch (shape.layout) {
  case Layout::Rdna3:
    return 2 * index + group;
  case Layout::Rdna4:
    return 8 * group + index;
  case Layout::Cdna:
    return 8 * (index / 4) + 4 * group + index % 4;
  }
}

void checkReplication(const Wave &wave, const Operand &operand, char name) {
  const uint32_t *words = wave.registers(operand);
  for (unsigned index = 0; index < operand.words; ++index, words += wave.lanes)
    if (std::memcmp(words, words + tileSize, tileSize * sizeof *words) != 0)
      fault("lanes 16 to 31 do not replicate lanes 0 to 15 in register {} of matrix {}", index,
            name);
}

template <class Sum, class Add>
void accumulate(Wave &wave, const Instruction &instruction, Shape shape, const float *product,
                Add add) {
  // C may overlap D at another register, and may be a constant.
  alignas(64) uint32_t copy[maxSize * maxSize];
  const Operand &c = instruction.sources[2];
  uint32_t *d = wave.registers(instruction.destination);
  const uint32_t *before = copy;
  unsigned count = shape.size * shape.size;
  if (c.file != Operand::File::Vector)
    std::fill_n(copy, count, wave.read32(c));
  else if (c.value != instruction.destination.value)
    std::copy_n(wave.registers(c), count, copy);
  else
    before = d;

  unsigned groups = wave.lanes / shape.size;
  for (unsigned index = 0; index < instruction.destination.words; ++index) {
    for (unsigned group = 0; group < groups; ++group) {
      const float *row = product + rowOf(shape, index, group) * shape.size;
      size_t columns = shape.size & (tileSize | maxSize);
      INGOT_EACH_LANE
      for (size_t column = 0; column < columns; ++column)
        d[column] = toBits<Sum>(add(fromBits<Sum>(before[column]), row[column]));
      d += columns;
      before += columns;
    }
  }
}

void executeMatrix(Wave &wave, const Instruction &instruction) {
  if (wave.exec() != wave.allLanes)
    fault("a matrix instruction needs all lanes active, but EXEC is {:#x}", wave.exec());
  auto shape = std::bit_cast<Shape>(instruction.immediate);
  size_t lanes = wave.lanes;
  if (shape.layout == Layout::Rdna3) {
    checkReplication(wave, instruction.sources[0], 'A');
    checkReplication(wave, instruction.sources[1], 'B');
    lanes = tileSize;
  }

  alignas(64) float a[maxFactorValues];
  alignas(64) float b[maxFactorValues];
  alignas(64) float product[maxSize * maxSize];
  unpack(wave, instruction.sources[0], shape.a, lanes, a);
  unsigned count = unpack(wave, instruction.sources[1], shape.b, lanes, b);
  multiply(a, b, shape.size, count, product);

  if (instruction.resultType == Type::Float32)
    accumulate<float>(wave, instruction, shape, product, [](float c, float p) { return c + p; });
  else if (instruction.clamp)
    accumulate<int32_t>(wave, instruction, shape, product, [](int32_t c, float p) {
      return saturate<int32_t>(c + static_cast<int64_t>(p));
    });
  else
    accumulate<uint32_t>(wave, instruction, shape, product,
                         [](uint32_t c, float p) { return c + static_cast<int32_t>(p); });
}

Element onProcessor(Element element, Family family) {
  if (family == Family::CDNA2 && element == Element::Float16)
    return Element::FlushedFloat16;
  if (family == Family::CDNA3 && element == Element::E4M3)
    return Element::E4M3Fnuz;
  if (family == Family::CDNA3 && element == Element::E5M2)
    return Element::E5M2Fnuz;
  return element;
}

/// cbsz, abid and blgp are not taken, so an instruction that sets one is refused.
Definition matrix(Element a, Element b, uint8_t size) {
  return [=](Binder &binder) {
    Family family = binder.family();
    Shape shape{.a = onProcessor(a, family),
                .b = onProcessor(b, family),
                .layout = binder.isCdna()           ? Layout::Cdna
                          : family == Family::RDNA3 ? Layout::Rdna3
                                                    : Layout::Rdna4,
                .size = size};
    if (!binder.isCdna() && binder.lanes() != 32)
      fault("the simulator implements WMMA only in wave32");
    bool isInteger = a == Element::Signed8;
    Instruction instruction{
        .execute = executeMatrix,
        .destination = binder.takeDestination(),
        .sources = {binder.takeSource(), binder.takeSource(), binder.takeSource()},
        .resultType = isInteger ? Type::Int32 : Type::Float32};
    if (instruction.sources[0].file != Operand::File::Vector ||
        instruction.sources[1].file != Operand::File::Vector)
      fault("A and B must be in vector registers");
    if (isInteger && !binder.isCdna()) {
      BitList isSigned = binder.takeBits("neg_lo");
      shape.a = isSigned[0] ? Element::Signed8 : Element::Unsigned8;
      shape.b = isSigned[1] ? Element::Signed8 : Element::Unsigned8;
      instruction.clamp = binder.takeFlag("clamp");
    }
    instruction.immediate = std::bit_cast<uint32_t>(shape);
    binder.emit(instruction);
  };
}

/// An MFMA comes as 16x16xK and as 32x32x(K/2). CDNA3 put an underscore before the type's name.
void defineMfma(Table &table, std::string_view type, Element a, Element b,
                std::initializer_list<unsigned> depths) {
  std::string_view sum = a == Element::Signed8 ? "i32" : "f32";
  for (unsigned depth : depths)
    for (uint8_t size : {tileSize, maxSize})
      table.define(fmt::format("v_mfma_{0}_*{1} v_mfma_{0}_*_{1}", sum, type),
                   fmt::format("{0}x{0}x{1}", size, depth * tileSize / size), matrix(a, b, size));
}

} // namespace

void defineMatrix(Table &table) {
  using enum Element;
  table.define("v_wmma_f32_16x16x16_f16", matrix(Float16, Float16, tileSize));
  table.define("v_wmma_f32_16x16x16_bf16", matrix(BFloat16, BFloat16, tileSize));
  table.define("v_wmma_i32_16x16x16_iu8", matrix(Signed8, Signed8, tileSize));
  defineMfma(table, "f32", Float32, Float32, {4});
  defineMfma(table, "f16", Float16, Float16, {16, 32});
  defineMfma(table, "bf16", BFloat16, BFloat16, {8, 16, 32});
  defineMfma(table, "bf16_1k", BFloat16, BFloat16, {16});
  defineMfma(table, "i8", Signed8, Signed8, {16, 32, 64});
  for (Element a : {E4M3, E5M2}) {
    for (Element b : {E4M3, E5M2}) {
      std::string types =
          fmt::format("{}_{}", a == E4M3 ? "fp8" : "bf8", b == E4M3 ? "fp8" : "bf8");
      table.define("v_wmma_f32_16x16x16_*", types, matrix(a, b, tileSize));
      defineMfma(table, types, a, b, {32});
    }
  }
}

} // namespace ingot::sim
