// Arithmetic on floats. It is done in f64 and rounded once, except in plain f32.
#include "simulator/ptx/Compute.h"

#include <cmath>

namespace ingot::sim::ptx {
namespace {

using Sources = const FloatSources &;
using Formula = double (*)(Sources);

const Instruction *applyFormula(Thread &thread, const Instruction &instruction) {
  const Type &type = *instruction.type;
  uint64_t result = 0;
  for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
    auto source = [&](unsigned position) {
      if (position > instruction.count)
        return 0.0;
      return decodeFloat(thread.operand(instruction, position) >> shift, type,
                         instruction.mode.flushes);
    };
    double value =
        instruction.formula({source(1), source(2), source(3), instruction.mode.rounding});
    result |= encodeFloat(value, type, instruction.mode) << shift;
  }
  thread.operand(instruction, 0) = result;
  return &instruction + 1;
}

void useFormula(Decoder &decoder, unsigned sourceCount, Formula formula) {
  decoder.destination();
  decoder.sources(sourceCount);
  decoder.instruction.count = sourceCount;
  decoder.instruction.formula = formula;
  decoder.instruction.run = applyFormula;
}

/// Takes the type and `.ftz`. Returns whether the host's f32 arithmetic gives the same results.
bool takeFloatType(Decoder &decoder) {
  const Type &type = decoder.takeType({"f32", "f64", "f16", "f16x2", "bf16", "bf16x2"});
  FloatMode &mode = decoder.instruction.mode;
  mode.flushes = decoder.take("ftz");
  return type.name == "f32" && !mode.flushes && !mode.saturates &&
         mode.rounding == Rounding::Nearest;
}

/// The same after the rounding. Only f32 has other modes than to nearest here.
bool takeRoundedType(Decoder &decoder, bool needsRounding) {
  bool isF32 = decoder.instruction.opcode.ends_with(".f32");
  std::optional<unsigned> rounding =
      isF32 ? decoder.takeOneOf({"rn", "rz", "rm", "rp"}) : decoder.takeOneOf({"rn"});
  if (needsRounding && !rounding)
    decoder.require("rn");
  decoder.instruction.mode.rounding = static_cast<Rounding>(rounding.value_or(0));
  return takeFloatType(decoder);
}

bool takeSaturatingType(Decoder &decoder, bool needsRounding = false) {
  decoder.instruction.mode.saturates = decoder.take("sat");
  return takeRoundedType(decoder, needsRounding);
}

/// For a result narrower than f64. The products of such numbers are exact.
double sumToOdd(double a, double b, Rounding rounding) {
  double sum = a + b;
  if (sum == 0 && rounding == Rounding::Down)
    return -(-a - b);
  double partOfB = sum - a;
  return roundToOdd(sum, (a - (sum - partOfB)) + (b - partOfB));
}

bool isWide(const Decoder &decoder) { return decoder.instruction.type->bits == 64; }

void decodeFloatSum(Decoder &decoder) {
  if (takeSaturatingType(decoder))
    compute(decoder, [](float a, float b) { return a + b; });
  else if (isWide(decoder))
    useFormula(decoder, 2, [](Sources x) { return x.a + x.b; });
  else
    useFormula(decoder, 2, [](Sources x) { return sumToOdd(x.a, x.b, x.rounding); });
}

void decodeFloatDifference(Decoder &decoder) {
  if (takeSaturatingType(decoder))
    compute(decoder, [](float a, float b) { return a - b; });
  else if (isWide(decoder))
    useFormula(decoder, 2, [](Sources x) { return x.a - x.b; });
  else
    useFormula(decoder, 2, [](Sources x) { return sumToOdd(x.a, -x.b, x.rounding); });
}

void decodeFloatProduct(Decoder &decoder) {
  if (takeSaturatingType(decoder))
    compute(decoder, [](float a, float b) { return a * b; });
  else
    useFormula(decoder, 2, [](Sources x) { return x.a * x.b; });
}

void decodeFusedProduct(Decoder &decoder) {
  if (takeSaturatingType(decoder, /*needsRounding=*/true))
    compute(decoder, [](float a, float b, float c) { return std::fma(a, b, c); });
  else if (isWide(decoder))
    useFormula(decoder, 3, [](Sources x) { return std::fma(x.a, x.b, x.c); });
  else
    useFormula(decoder, 3, [](Sources x) { return sumToOdd(x.a * x.b, x.c, x.rounding); });
}

/// A NaN yields to a number, and -0 is below +0.
template <bool Largest, class T>
T extremeNumber(T a, T b) {
  if (a == b)
    return std::signbit(a) == Largest ? b : a;
  return std::isnan(b) || (Largest ? a > b : a < b) ? a : b;
}

template <bool Largest>
void decodeFloatExtreme(Decoder &decoder) {
  bool isPlain = takeFloatType(decoder);
  if (decoder.take("NaN"))
    useFormula(decoder, 2, [](Sources x) {
      return std::isunordered(x.a, x.b) ? x.a + x.b : extremeNumber<Largest>(x.a, x.b);
    });
  else if (isPlain)
    compute(decoder, [](float a, float b) { return extremeNumber<Largest>(a, b); });
  else
    useFormula(decoder, 2, [](Sources x) { return extremeNumber<Largest>(x.a, x.b); });
}

/// An approximation gives the nearest float here.
void useApproximation(Decoder &decoder, Formula formula) {
  decoder.require("approx");
  takeFloatType(decoder);
  useFormula(decoder, 1, formula);
}

void useRoundedOrApproximate(Decoder &decoder, Formula formula) {
  decoder.take("approx") ? takeFloatType(decoder) : takeRoundedType(decoder, true);
  useFormula(decoder, 1, formula);
}

void decodeQuotient(Decoder &decoder) {
  // `div.approx` multiplies by a reciprocal, which is zero for the largest divisors.
  if (decoder.take("approx")) {
    takeFloatType(decoder);
    return useFormula(decoder, 2,
                      [](Sources x) { return x.a * (std::fabs(x.b) > 0x1p126 ? 0 : 1 / x.b); });
  }
  decoder.take("full") ? takeFloatType(decoder) : takeRoundedType(decoder, true);
  useFormula(decoder, 2, [](Sources x) { return x.a / x.b; });
}

const Instruction *compareDecoded(Thread &thread, const Instruction &instruction) {
  auto source = [&](unsigned position) {
    return decodeFloat(thread.operand(instruction, position), *instruction.type,
                       instruction.mode.flushes);
  };
  thread.operand(instruction, 0) = (relationOf(source(1), source(2)) & instruction.variant) != 0;
  return &instruction + 1;
}

void decodeFloatComparison(Decoder &decoder) {
  // The position of each is one less than the relations that it stands for.
  decoder.instruction.variant =
      1 + decoder.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                "leu", "gtu", "neu", "geu"});
  decoder.instruction.run = takeFloatType(decoder) ? setPredicate<float> : compareDecoded;
  if (decoder.instruction.type->count != 1)
    reject("unknown modifier .{}", decoder.instruction.type->name);
  decoder.destination();
  decoder.sources(2);
}

} // namespace

void defineFloatArithmetic(Definitions &definitions) {
  definitions["add"] = decodeFloatSum;
  definitions["sub"] = decodeFloatDifference;
  definitions["mul"] = decodeFloatProduct;
  definitions["fma"] = definitions["mad"] = decodeFusedProduct;
  definitions["div"] = decodeQuotient;
  definitions["min"] = decodeFloatExtreme<false>;
  definitions["max"] = decodeFloatExtreme<true>;
  definitions["setp"] = decodeFloatComparison;
  definitions["abs"] = [](Decoder &decoder) {
    if (takeFloatType(decoder))
      compute(decoder, [](float a) { return std::fabs(a); });
    else
      useFormula(decoder, 1, [](Sources x) { return std::fabs(x.a); });
  };
  definitions["neg"] = [](Decoder &decoder) {
    if (takeFloatType(decoder))
      compute(decoder, [](float a) { return -a; });
    else
      useFormula(decoder, 1, [](Sources x) { return -x.a; });
  };
  // The sign comes from the first source.
  definitions["copysign"] = [](Decoder &decoder) {
    decoder.takeType({"f32", "f64"});
    useFormula(decoder, 2, [](Sources x) { return std::copysign(x.b, x.a); });
  };
  definitions["rcp"] = [](Decoder &decoder) {
    useRoundedOrApproximate(decoder, [](Sources x) { return 1 / x.a; });
  };
  definitions["sqrt"] = [](Decoder &decoder) {
    useRoundedOrApproximate(decoder, [](Sources x) { return std::sqrt(x.a); });
  };
  definitions["rsqrt"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return 1 / std::sqrt(x.a); });
  };
  definitions["ex2"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return std::exp2(x.a); });
  };
  definitions["lg2"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return std::log2(x.a); });
  };
  definitions["sin"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return std::sin(x.a); });
  };
  definitions["cos"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return std::cos(x.a); });
  };
  definitions["tanh"] = [](Decoder &decoder) {
    useApproximation(decoder, [](Sources x) { return std::tanh(x.a); });
  };
}

} // namespace ingot::sim::ptx
