// Imports the ops that compute each element from the same element of their inputs.
#include "compiler/onnx/Node.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

using Formula = Value (*)(graph::Builder &, Node &, Value);

OpImporter direct(std::string_view name, Function function, bool swapped = false) {
  size_t count = operandCount(function);
  return {name, count, count, [=](Node &node) {
            Values operands(ArrayRef(node.inputs).take_front(count));
            if (swapped)
              std::swap(operands[0], operands[1]);
            return Values{node.builder.map(function, operands)};
          }};
}

OpImporter formula(std::string_view name, Formula build, size_t required = 1, size_t optional = 0) {
  return {name, required, required + optional,
          [=](Node &node) { return Values{build(node.builder, node, node.input(0))}; }};
}

Value combineAll(Node &node, Function function) {
  Value result = node.input(0);
  for (Value input : llvm::drop_begin(node.inputs))
    result = node.builder.map(function, {result, input});
  return result;
}

OpImporter variadic(std::string_view name, Function function) {
  return {name, 1, anyNumber, [=](Node &node) { return Values{combineAll(node, function)}; }};
}

Result<Values> mean(Node &node) {
  Value sum = combineAll(node, Function::Add);
  return Values{
      node.builder.div(sum, node.builder.like(sum, static_cast<double>(node.inputs.size())))};
}

Result<Values> castTo(Node &node) {
  // Both concern 8-bit floats alone.
  node.ignore({"saturate", "round_mode"});
  if (node.input(1))
    return Values{node.builder.cast(node.input(0), elementOf(node.input(1)))};
  INGOT_ASSIGN(Type element, node.import.elementType(node.integer("to", 0)));
  return Values{node.builder.cast(node.input(0), element)};
}

Result<Values> gelu(Node &node) {
  std::string form = node.text("approximate", "none");
  if (form != "none" && form != "tanh")
    return fail("approximate is '{}', but 'none' or 'tanh' is expected", form);
  return Values{
      node.builder.map(form == "tanh" ? Function::GeluTanh : Function::Gelu, node.input(0))};
}

Result<Values> dropout(Node &node) {
  node.ignore({"seed", "ratio"});
  if (node.input(2) && filledNumber(node.input(2)) != 0.0)
    return fail("training_mode must be a constant false");
  Value input = node.input(0);
  return Values{input, node.builder.fill(1.0, node.builder.getI1Type(), shapeOf(input))};
}

Value folded(Node &node, Value tensor) {
  return fold(node.builder, node.import.model.constants, tensor);
}

/// `value`, for a run in which `holds` is true throughout.
Value checked(Node &node, Value value, Value holds, const std::string &message) {
  graph::Builder &builder = node.builder;
  if (auto known = Evaluator(node.import.model.constants).elements(holds, maxFoldedElements)) {
    for (const Scalar &element : *known)
      builder.require(element.integer - 1, message);
    return value;
  }
  return node.import.isDecoder() ? value : builder.check(value, holds, message);
}

Value divisorOf(Node &node) {
  graph::Builder &builder = node.builder;
  Value divisor = node.input(1);
  if (elementOf(divisor).isFloat())
    return divisor;
  Value isZero = builder.map(Function::Equal, {divisor, builder.like(divisor, 0)});
  return checked(node, divisor, builder.map(Function::Not, isZero), "it divides an integer by 0");
}

Value integerPower(graph::Builder &builder, Node &node, Value base, Value exponent) {
  if (elementOf(exponent).isFloat()) {
    Value whole = builder.cast(exponent, builder.getI64Type());
    Value isWhole =
        builder.map(Function::Equal, {builder.cast(whole, elementOf(exponent)), exponent});
    exponent = checked(node, whole, isWhole,
                       "an integer's power is exact only for a whole exponent; cast it to float");
  }
  Type element = elementOf(base) == elementOf(exponent) ? elementOf(base) : builder.getI64Type();
  return builder.map(Function::Pow,
                     {builder.cast(base, element), folded(node, builder.cast(exponent, element))});
}

Value floatPower(graph::Builder &builder, Node &node, Value base, Value exponent) {
  Type element = elementOf(base);
  if (element != elementOf(exponent) && !element.isF64())
    element = builder.getF32Type();
  auto raised = [&](Value to) {
    return builder.map(Function::Pow,
                       {builder.cast(base, element), folded(node, builder.cast(to, element))});
  };
  if (elementOf(exponent).isFloat() ||
      std::abs(filledNumber(exponent).value_or(INFINITY)) <= 0x1p24)
    return raised(exponent);
  // Rounding a large exponent would make it even, and lose a negative base's sign.
  Value odd = builder.map(Function::Rem, {exponent, builder.like(exponent, 2)});
  Value even = raised(builder.sub(exponent, odd));
  return builder.mul(even, raised(odd));
}

Value power(graph::Builder &builder, Node &node, Value base) {
  auto build = elementOf(base).isFloat() ? floatPower : integerPower;
  return builder.cast(build(builder, node, base, node.input(1)), elementOf(base));
}

Value divide(graph::Builder &builder, Node &node, Value x) {
  return builder.div(x, divisorOf(node));
}

Value modulo(graph::Builder &builder, Node &node, Value x) {
  return builder.map(node.flag("fmod") ? Function::Rem : Function::Mod, {x, divisorOf(node)});
}

/// A bound that is absent is the type's lowest or largest finite value.
Value clip(graph::Builder &builder, Node &node, Value x) {
  auto type = dyn_cast<FloatType>(elementOf(x));
  for (bool isLower : {true, false}) {
    Value bound = node.input(isLower ? 1 : 2);
    if (!bound && type && !node.import.isDecoder())
      bound =
          builder.like(x, APFloat::getLargest(type.getFloatSemantics(), isLower).convertToDouble());
    x = bound ? builder.map(isLower ? Function::Max : Function::Min, {x, bound}) : x;
  }
  return x;
}

Value relu(graph::Builder &builder, Node & /*node*/, Value x) {
  return builder.map(Function::Max, {x, builder.like(x, 0)});
}

Value leakyRelu(graph::Builder &builder, Node &node, Value x) {
  Value scaled = builder.mul(x, builder.like(x, node.number("alpha", 0.01F)));
  return builder.where(builder.less(x, builder.like(x, 0)), scaled, x);
}

Value swish(graph::Builder &builder, Value x, float alpha) {
  Value scaled = alpha == 1 ? x : builder.mul(x, builder.like(x, alpha));
  return builder.mul(x, builder.map(Function::Sigmoid, scaled));
}

/// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Value softplus(graph::Builder &builder, Node &node, Value x) {
  Value small =
      builder.map(Function::Exp, builder.map(Function::Neg, builder.map(Function::Abs, x)));
  Value one = builder.like(x, 1);
  Value logarithm = builder.map(Function::Log, builder.add(small, one));
  // That sum would round a small term away.
  Value series = builder.mul(small, builder.sub(one, builder.mul(small, builder.like(x, 0.5))));
  Value isSmall = builder.less(small, builder.like(x, 0x1p-8));
  return builder.add(relu(builder, node, x), builder.where(isSmall, series, logarithm));
}

Value sign(graph::Builder &builder, Node & /*node*/, Value x) {
  Value zero = builder.like(x, 0), one = builder.like(x, 1);
  return builder.where(builder.less(zero, x), one,
                       builder.where(builder.less(x, zero), builder.map(Function::Neg, one), x));
}

Value isNan(graph::Builder &builder, Node & /*node*/, Value x) {
  return builder.map(Function::Not, builder.map(Function::Equal, {x, x}));
}

Value isInfinite(graph::Builder &builder, Node &node, Value x) {
  auto matches = [&](std::string_view detect, double infinity) {
    // Nothing equals NaN.
    return builder.map(Function::Equal,
                       {x, builder.like(x, node.flag(detect, true) ? infinity : NAN)});
  };
  Value positive = matches("detect_positive", INFINITY);
  return builder.map(Function::Or, {positive, matches("detect_negative", -INFINITY)});
}

template <Function Activation>
Value withBias(graph::Builder &builder, Node &node, Value x) {
  return builder.map(Activation, node.input(1) ? builder.add(x, node.input(1)) : x);
}

} // namespace

std::vector<OpImporter> elementwiseOps() {
  using enum Function;
  using graph::Builder;
  return {
      direct("Abs", Abs),
      direct("Add", Add),
      direct("And", And),
      direct("BitwiseAnd", And),
      direct("BitwiseNot", Not),
      direct("BitwiseOr", Or),
      direct("BitwiseXor", Xor),
      direct("Ceil", Ceil),
      direct("Cos", Cos),
      direct("Equal", Equal),
      direct("Erf", Erf),
      direct("Exp", Exp),
      direct("Floor", Floor),
      direct("Greater", Less, /*swapped=*/true),
      direct("GreaterOrEqual", LessEqual, /*swapped=*/true),
      direct("Less", Less),
      direct("LessOrEqual", LessEqual),
      direct("Log", Log),
      direct("Mul", Mul),
      direct("Neg", Neg),
      direct("Not", Not),
      direct("Or", Or),
      direct("Round", Round),
      direct("Sigmoid", Sigmoid),
      direct("Sin", Sin),
      direct("Sqrt", Sqrt),
      direct("Sub", Sub),
      direct("Tanh", Tanh),
      direct("Where", Select),
      direct("Xor", Xor),
      variadic("Max", Max),
      variadic("Min", Min),
      variadic("Sum", Add),
      {"Mean", 1, anyNumber, mean},
      {"Cast", 1, 1, castTo},
      {"CastLike", 2, 2, castTo},
      {"Dropout", 1, 3, dropout},
      {"Gelu", 1, 1, gelu},
      formula("Clip", clip, 1, 2),
      formula("Div", divide, 2),
      formula("Identity", [](Builder &, Node &, Value x) { return x; }),
      formula("IsInf", isInfinite),
      formula("IsNaN", isNan),
      formula("LeakyRelu", leakyRelu),
      formula("Mod", modulo, 2),
      formula("Pow", power, 2),
      formula("Reciprocal",
              [](Builder &builder, Node &, Value x) { return builder.div(builder.like(x, 1), x); }),
      formula("Relu", relu),
      formula("Sign", sign),
      formula("Softplus", softplus),
      formula("Swish", [](Builder &builder, Node &node,
                          Value x) { return swish(builder, x, node.number("alpha", 1)); }),
      formula("com.microsoft.BiasGelu", withBias<Gelu>, 2),
      formula("com.microsoft.FastGelu", withBias<GeluTanh>, 1, 1),
      direct("com.microsoft.Gelu", Gelu),
      formula("com.microsoft.QuickGelu",
              [](Builder &builder, Node &node, Value x) {
                return swish(builder, x, node.number("alpha", 1.702F));
              }),
  };
}

} // namespace ingot::onnx
