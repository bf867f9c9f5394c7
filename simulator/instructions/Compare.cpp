// Vector compares.
#include "simulator/instructions/Compare.h"

#include "simulator/instructions/Lanewise.h"

namespace ingot::sim {
namespace {

void defineCompare(Table &table, std::string_view condition, std::string_view type,
                   const Definition &definition) {
  table.define("v_cmp_* v_cmpx_*", fmt::format("{}_{}", condition, type), definition);
}

template <class T>
void defineConditions(Table &table, std::string_view type) {
  forEachCondition<T>(std::integral<T> ? "ne" : "neq", [&](const char *condition, auto function) {
    defineCompare(table, condition, type, lanewise(function));
  });
}

/// The classes run from bit 0: signalling NaN, quiet NaN, -infinity, -normal, -denormal, -0, then
/// the positive ones in the opposite order.
template <class T, unsigned MantissaBits>
unsigned classOf(T value) {
  constexpr Bits<T> signBit = Bits<T>{1} << (widthOf<T> - 1);
  constexpr Bits<T> smallestNormal = Bits<T>{1} << MantissaBits;
  constexpr Bits<T> infinity = signBit - smallestNormal;
  Bits<T> magnitude = toBits(value) & ~signBit;
  if (magnitude > infinity)
    return (magnitude >> (MantissaBits - 1)) & 1;
  unsigned rank = (magnitude > 0) + (magnitude >= smallestNormal) + (magnitude == infinity);
  return toBits(value) & signBit ? 5 - rank : 6 + rank;
}

template <class T, unsigned MantissaBits>
void defineFloatConditions(Table &table, std::string_view type) {
  using Mask = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
  defineConditions<T>(table, type);
  defineCompare(table, "class", type, lanewise([](T value, Mask classes) -> bool {
                  return (classes >> classOf<T, MantissaBits>(value)) & 1;
                }));
}

} // namespace

void defineCompares(Table &table) {
  defineConditions<int16_t>(table, "i16");
  defineConditions<uint16_t>(table, "u16");
  defineConditions<int32_t>(table, "i32");
  defineConditions<uint32_t>(table, "u32");
  defineConditions<int64_t>(table, "i64");
  defineConditions<uint64_t>(table, "u64");
  defineFloatConditions<Half, 10>(table, "f16");
  defineFloatConditions<float, 23>(table, "f32");
  defineFloatConditions<double, 52>(table, "f64");
}

} // namespace ingot::sim
