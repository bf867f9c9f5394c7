// Vector conversions between number formats.
#include "simulator/instructions/Float8.h"
#include "simulator/instructions/Lanewise.h"

namespace ingot::sim {
namespace {

template <class To, class From>
Definition conversion() {
  return lanewise([](From value) -> To {
    if constexpr (std::integral<To> && !std::integral<From>)
      return toInteger<To>(+value);
    else
      return static_cast<Promoted<To>>(+value);
  });
}

template <class Real, class Other>
void defineBothWays(Table &table, std::string_view real, std::string_view other) {
  table.define(fmt::format("v_cvt_{}_{}", real, other), conversion<Real, Other>());
  table.define(fmt::format("v_cvt_{}_{}", other, real), conversion<Other, Real>());
}

template <unsigned Byte>
Definition byteToFloat() {
  return lanewise([](uint32_t word) -> float { return (word >> (8 * Byte)) & 0xff; });
}

template <class Byte>
uint16_t saturatedBytes(int32_t low, int32_t high) {
  return toBits(saturate<Byte>(low)) | toBits(saturate<Byte>(high)) << 8;
}

void definePacking(Table &table) {
  table.define("v_pack_b32_f16", lanewise([](Half a, Half b) { return Pair<Half>{a, b}; }));
  table.define("v_cvt_pk_f16_f32", lanewise([](float a, float b) { return Pair<Half>{a, b}; }));
  table.define("v_cvt_pk_bf16_f32", lanewise([](float a, float b) { return Pair<BFloat>{a, b}; }));
  table.define("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", lanewise([](float a, float b) {
                 return Pair<Half>{roundTowardZero(a), roundTowardZero(b)};
               }));
  table.define("v_cvt_pk_i16_i32", lanewise([](int32_t a, int32_t b) {
                 return Pair<int16_t>{saturate<int16_t>(a), saturate<int16_t>(b)};
               }));
  table.define("v_cvt_pk_u16_u32", lanewise([](uint32_t a, uint32_t b) {
                 return minimum(a, 0xffffU) | minimum(b, 0xffffU) << 16;
               }));
  table.define("v_sat_pk_u8_i16", lanewise([](Pair<int16_t> pair) {
                 return saturatedBytes<uint8_t>(pair.low, pair.high);
               }));
  table.define("v_ashr_pk_i8_i32", lanewise([](int32_t a, int32_t b, uint32_t n) {
                 return saturatedBytes<int8_t>(a >> (n & 31), b >> (n & 31));
               }));
  table.define("v_ashr_pk_u8_i32", lanewise([](int32_t a, int32_t b, uint32_t n) {
                 return saturatedBytes<uint8_t>(a >> (n & 31), b >> (n & 31));
               }));
}

/// The format is a last source that is not printed: it depends on the processor.
Definition withFormat(Float8 ocp, Float8 fnuz, LanewiseOp op) {
  --op.arity;
  return [=](Binder &binder) {
    Instruction instruction = bindLanewise(binder, op);
    Float8 format = binder.family() == Family::CDNA3 ? fnuz : ocp;
    instruction.sources[op.arity] = Operand::constant(static_cast<uint32_t>(format));
    if (int64_t byte = binder.takeInteger("byte_sel"); byte != 0) {
      instruction.sources[0].part = Operand::Part::Field;
      instruction.sources[0].shift = 8 * byte;
      instruction.sources[0].bits = 8;
    }
    emitLanewise(binder, instruction);
  };
}

/// CDNA4's scaled conversions use only the exponent of their scale.
float scaleOf(float scale) { return fromBits<float>(toBits(scale) & 0x7f800000); }

uint64_t twoFloats(float low, float high) { return toBits(low) | uint64_t{toBits(high)} << 32; }

uint16_t twoFloat8(Float8 format, float low, float high) {
  return encodeFloat8(format, low) | encodeFloat8(format, high) << 8;
}

template <class T>
Pair<T> scaledPair(uint16_t bytes, float scale, Float8 format) {
  return {decodeFloat8(format, bytes) * scaleOf(scale),
          decodeFloat8(format, bytes >> 8) * scaleOf(scale)};
}

void defineFloat8(Table &table, std::string_view name, Float8 ocp, Float8 fnuz) {
  auto define = [&](std::string_view names, auto function) {
    table.define(names, name, withFormat(ocp, fnuz, lanewiseOp(function)));
  };
  define("v_cvt_f32_*", [](uint32_t byte, Float8 format) { return decodeFloat8(format, byte); });
  define("v_cvt_pk_f32_*", [](uint16_t bytes, Float8 format) {
    return twoFloats(decodeFloat8(format, bytes), decodeFloat8(format, bytes >> 8));
  });
  define("v_cvt_pk_*_f32", [](float a, float b, Float8 format) { return twoFloat8(format, a, b); });

  define("v_cvt_scalef32_pk_f32_*", [](uint16_t bytes, float scale, Float8 format) {
    Pair<float> values = scaledPair<float>(bytes, scale, format);
    return twoFloats(values.low, values.high);
  });
  define("v_cvt_scalef32_pk_f16_*", [](uint16_t bytes, float scale, Float8 format) {
    return scaledPair<Half>(bytes, scale, format);
  });
  define("v_cvt_scalef32_pk_bf16_*", [](uint16_t bytes, float scale, Float8 format) {
    return scaledPair<BFloat>(bytes, scale, format);
  });
  define("v_cvt_scalef32_pk_*_f32", [](float a, float b, float scale, Float8 format) {
    return twoFloat8(format, a / scaleOf(scale), b / scaleOf(scale));
  });
}

} // namespace

void defineConversions(Table &table) {
  defineBothWays<float, int32_t>(table, "f32", "i32");
  defineBothWays<float, uint32_t>(table, "f32", "u32");
  defineBothWays<double, int32_t>(table, "f64", "i32");
  defineBothWays<double, uint32_t>(table, "f64", "u32");
  defineBothWays<Half, int16_t>(table, "f16", "i16");
  defineBothWays<Half, uint16_t>(table, "f16", "u16");
  defineBothWays<float, Half>(table, "f32", "f16");
  defineBothWays<double, float>(table, "f64", "f32");
  table.define("v_cvt_f32_bf16", conversion<float, BFloat>());
  table.define("v_cvt_i32_i16", conversion<int32_t, int16_t>());
  table.define("v_cvt_u32_u16", conversion<uint32_t, uint16_t>());
  table.define("v_cvt_f32_ubyte0", byteToFloat<0>());
  table.define("v_cvt_f32_ubyte1", byteToFloat<1>());
  table.define("v_cvt_f32_ubyte2", byteToFloat<2>());
  table.define("v_cvt_f32_ubyte3", byteToFloat<3>());
  table.define("v_cvt_off_f32_i4", lanewise([](int32_t a) { return lowField(a, 4) / 16.0F; }));
  table.define("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
               lanewise([](float a) { return toInteger<int32_t>(std::floor(a)); }));
  table.define("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
               lanewise([](float a) { return toInteger<int32_t>(std::floor(a + 0.5F)); }));
  definePacking(table);
  defineFloat8(table, "fp8", Float8::E4M3, Float8::E4M3Fnuz);
  defineFloat8(table, "bf8", Float8::E5M2, Float8::E5M2Fnuz);
}

} // namespace ingot::sim
