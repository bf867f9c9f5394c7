// Vector float arithmetic. Transcendentals use the host's, which are closer than hardware's 1 ulp.
#include "simulator/instructions/Lanewise.h"

#include <numbers>

namespace ingot::sim {
namespace {

template <class T>
void defineFloatArithmetic(Table &table, std::string_view type) {
  table.define("v_add_*", type, lanewise([](T a, T b) -> T { return a + b; }));
  table.define("v_mul_*", type, lanewise([](T a, T b) -> T { return a * b; }));
  // The literal of fmaak and fmamk is printed where it is used.
  table.define("v_fma_* v_fmac_* v_fmaak_* v_fmamk_*", type,
               lanewise([](T a, T b, T c) { return fusedMultiplyAdd(a, b, c); }));
  table.define("v_floor_*", type, lanewise([](T a) -> T { return std::floor(+a); }));
  table.define("v_ceil_*", type, lanewise([](T a) -> T { return std::ceil(+a); }));
  table.define("v_trunc_*", type, lanewise([](T a) -> T { return std::trunc(+a); }));
  table.define("v_rndne_*", type, lanewise([](T a) -> T { return std::rint(+a); }));
  table.define("v_fract_*", type, lanewise([](T a) {
                 T fraction = a - std::floor(+a);
                 return fraction >= 1 ? fromBits<T>(toBits(T(1)) - 1) : fraction;
               }));
  if constexpr (sizeof(T) < 8) {
    table.define("v_sub_*", type, lanewise([](T a, T b) -> T { return a - b; }));
    table.define("v_subrev_*", type, lanewise([](T a, T b) -> T { return b - a; }));
  }
}

template <class T>
void defineFloatOrdering(Table &table, std::string_view type) {
  table.define("v_min_* v_min_num_*", type, lanewise([](T a, T b) { return minimum(a, b); }));
  table.define("v_max_* v_max_num_*", type, lanewise([](T a, T b) { return maximum(a, b); }));
  table.define("v_minimum_*", type, lanewise([](T a, T b) { return strictMinimum(a, b); }));
  table.define("v_maximum_*", type, lanewise([](T a, T b) { return strictMaximum(a, b); }));
  if constexpr (sizeof(T) < 8) {
    table.define("v_min3_* v_min3_num_*", type,
                 lanewise([](T a, T b, T c) { return minimum(minimum(a, b), c); }));
    table.define("v_max3_* v_max3_num_*", type,
                 lanewise([](T a, T b, T c) { return maximum(maximum(a, b), c); }));
    table.define("v_minmax_* v_minmax_num_*", type,
                 lanewise([](T a, T b, T c) { return maximum(minimum(a, b), c); }));
    table.define("v_maxmin_* v_maxmin_num_*", type,
                 lanewise([](T a, T b, T c) { return minimum(maximum(a, b), c); }));
    table.define("v_med3_* v_med3_num_*", type, lanewise([](T a, T b, T c) {
                   if (std::isnan(+a) || std::isnan(+b) || std::isnan(+c))
                     return minimum(minimum(a, b), c);
                   return maximum(minimum(a, b), minimum(maximum(a, b), c));
                 }));
    table.define("v_minimum3_*", type,
                 lanewise([](T a, T b, T c) { return strictMinimum(strictMinimum(a, b), c); }));
    table.define("v_maximum3_*", type,
                 lanewise([](T a, T b, T c) { return strictMaximum(strictMaximum(a, b), c); }));
    table.define("v_minimummaximum_*", type,
                 lanewise([](T a, T b, T c) { return strictMaximum(strictMinimum(a, b), c); }));
    table.define("v_maximumminimum_*", type,
                 lanewise([](T a, T b, T c) { return strictMinimum(strictMaximum(a, b), c); }));
  }
}

/// The f32 transcendental unit flushes denormals whatever the mode says. Compilers scale around it.
template <class T>
Promoted<T> throughUnit(Promoted<T> value) {
  if constexpr (std::same_as<T, float>)
    return flushDenormal(value);
  return value;
}

/// v_sin and v_cos take their angle in turns.
double radiansOf(float turns) { return 2 * std::numbers::pi * (turns - std::rint(turns)); }

template <class T>
void defineTranscendentals(Table &table, std::string_view type) {
  table.define("v_rcp_* v_rcp_iflag_* v_s_rcp_*", type,
               lanewise([](T a) -> T { return throughUnit<T>(1 / throughUnit<T>(a)); }));
  table.define("v_sqrt_* v_s_sqrt_*", type,
               lanewise([](T a) -> T { return std::sqrt(throughUnit<T>(a)); }));
  table.define("v_rsq_* v_s_rsq_*", type, lanewise([](T a) -> T {
                 return static_cast<Promoted<T>>(1 / std::sqrt(double{throughUnit<T>(a)}));
               }));
  if constexpr (sizeof(T) < 8) {
    table.define("v_exp_* v_s_exp_*", type,
                 lanewise([](T a) -> T { return throughUnit<T>(std::exp2(+a)); }));
    table.define("v_log_* v_s_log_*", type,
                 lanewise([](T a) -> T { return std::log2(throughUnit<T>(a)); }));
    table.define("v_sin_*", type,
                 lanewise([](T a) -> T { return static_cast<float>(std::sin(radiansOf(a))); }));
    table.define("v_cos_*", type,
                 lanewise([](T a) -> T { return static_cast<float>(std::cos(radiansOf(a))); }));
  }
}

template <class T, class Exponent>
void defineExponents(Table &table, std::string_view type, std::string_view exponentType) {
  table.define("v_ldexp_*", type, lanewise([](T a, Exponent n) -> T {
                 if constexpr (sizeof(T) == 8)
                   return std::ldexp(a, n);
                 // The product is exact in f64, and this form needs no library call.
                 int64_t biased = minimum(maximum<int>(n, -400), 400) + 1023;
                 return static_cast<float>(a * fromBits<double>(biased << 52));
               }));
  table.define("v_frexp_mant_*", type, lanewise([](T a) -> T {
                 int exponent = 0;
                 return std::frexp(+a, &exponent);
               }));
  table.define(fmt::format("v_frexp_exp_{}_{}", exponentType, type), lanewise([](T a) -> Exponent {
                 return std::isfinite(+a) && a != 0 ? std::ilogb(+a) + 1 : 0;
               }));
}

template <class T>
struct DivisionLimits;
template <>
struct DivisionLimits<float> {
  static constexpr float scale = 0x1p64F;
  static constexpr int largeQuotient = 96;
};
template <>
struct DivisionLimits<double> {
  static constexpr double scale = 0x1p128;
  static constexpr int largeQuotient = 768;
};

template <class T>
int biasedExponent(T value) {
  return toBits(std::fabs(value)) >> (std::numeric_limits<T>::digits - 1);
}

/// Scales one of a division's two terms so that Newton's steps meet no denormal. The flag tells
/// v_div_fmas that the quotient has been scaled too.
template <class T>
Flagged<T> divisionScale(T term, T denominator, T numerator) {
  constexpr T scale = DivisionLimits<T>::scale;
  constexpr T smallest = std::numeric_limits<T>::min();
  bool reciprocalIsTiny = std::fabs(1 / denominator) < smallest;
  bool quotientIsTiny = std::fabs(numerator / denominator) < smallest;
  if (numerator == 0 || denominator == 0)
    return {std::numeric_limits<T>::quiet_NaN(), false};
  if (biasedExponent(numerator) - biasedExponent(denominator) >= DivisionLimits<T>::largeQuotient)
    return {term == denominator ? term * scale : term, true};
  if (biasedExponent(denominator) == 0)
    return {term * scale, false};
  if (reciprocalIsTiny && quotientIsTiny)
    return {term == denominator ? term / scale : term, true};
  if (reciprocalIsTiny)
    return {term / scale, false};
  if (quotientIsTiny)
    return {term == numerator ? term * scale : term, true};
  bool numeratorIsTiny = biasedExponent(numerator) < std::numeric_limits<T>::digits;
  return {numeratorIsTiny ? term * scale : term, false};
}

template <class T>
T divisionFixup(T quotient, T denominator, T numerator) {
  Promoted<T> plain = numerator / denominator;
  auto isSpecial = [](T term) { return term == 0 || !std::isfinite(+term); };
  // Newton's steps leave no usable quotient when it is far out of range, either.
  if (isSpecial(numerator) || isSpecial(denominator) || plain == 0 || std::isinf(+T(plain)))
    return plain;
  return std::copysign(+quotient, plain);
}

template <class T>
void defineDivisionSteps(Table &table, std::string_view type) {
  table.define("v_div_fixup_*", type,
               lanewise([](T a, T b, T c) { return divisionFixup(a, b, c); }));
  if constexpr (std::floating_point<T>) {
    table.define("v_div_scale_*", type,
                 lanewise([](T a, T b, T c) { return divisionScale(a, b, c); }));
    table.define("v_div_fmas_*", type, lanewise([](T a, T b, T c, bool scaled) -> T {
                   // A denormal quotient must be rounded only after it has been scaled back.
                   using Wider = std::conditional_t<sizeof(T) == 4, double, long double>;
                   constexpr Wider scale = DivisionLimits<T>::scale;
                   if (!scaled)
                     return std::fma(a, b, c);
                   return std::fma(Wider{a}, b, c) * (std::fabs(c) >= 2 ? scale : 1 / scale);
                 }));
  }
}

template <class T, class Exponent>
void defineAll(Table &table, std::string_view type) {
  defineFloatArithmetic<T>(table, type);
  defineFloatOrdering<T>(table, type);
  defineTranscendentals<T>(table, type);
  defineExponents<T, Exponent>(table, type, sizeof(Exponent) == 2 ? "i16" : "i32");
  defineDivisionSteps<T>(table, type);
}

/// The unfused multiply-add rounds twice, and always flushes denormals.
template <class T>
Definition multiplyThenAdd() {
  return lanewise([](T a, T b, T c) {
    T product = flushDenormal(T(flushDenormal(a) * flushDenormal(b)));
    return flushDenormal(T(product + flushDenormal(c)));
  });
}

} // namespace

void defineVectorFloat(Table &table) {
  defineAll<Half, int16_t>(table, "f16");
  defineAll<float, int32_t>(table, "f32");
  defineAll<double, int32_t>(table, "f64");
  table.define("v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32", multiplyThenAdd<float>());
  table.define("v_mad_f16 v_mac_f16 v_madak_f16 v_madmk_f16", multiplyThenAdd<Half>());
  table.define("v_mul_legacy_f32 v_mul_dx9_zero_f32",
               lanewise([](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }));
}

} // namespace ingot::sim
