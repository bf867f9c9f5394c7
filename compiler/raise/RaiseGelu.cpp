// Raises x (1 + erf(x / sqrt 2)) / 2, and its approximation by tanh.
#include "compiler/raise/Polynomial.h"
#include "compiler/raise/Raising.h"

#include <numbers>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

constexpr size_t searchedBeforeCurve = 16;
constexpr size_t searchedAfterCurve = 12;

/// `curve` is the erf or the tanh.
bool raiseGeluOf(GraphFacts &facts, MapOp curve, Value input) {
  if (shapeOf(input) != shapeOf(curve) || !elementOf(input).isFloat())
    return false;
  Elements elements(facts);
  elements.stopAt(input);
  elements.stopAt(curve);
  Shape index = elements.variables(shapeOf(input));
  auto formula = [&](Value tensor) { return Polynomial(elements.at(tensor, index)); };

  Polynomial x = formula(input);
  bool isExact = curve.getFunction() == Function::Erf;
  Polynomial argument = isExact ? x * (1 / std::numbers::sqrt2)
                                : (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  if (!formula(curve.getInputs().front()).matches(argument, elementOf(curve)))
    return false;

  Polynomial gelu = (x + x * formula(curve)) * 0.5;
  for (Value result : descendantsOf(curve, searchedAfterCurve)) {
    if (shapeOf(result) != shapeOf(input) || !formula(result).matches(gelu, elementOf(curve)))
      continue;
    graph::Builder builder(result.getDefiningOp());
    result.replaceAllUsesWith(builder.map(isExact ? Function::Gelu : Function::GeluTanh,
                                          builder.cast(input, elementOf(result))));
    return true;
  }
  return false;
}

} // namespace

void raiseGelu(GraphFacts &facts) {
  for (MapOp curve : allOps<MapOp>(facts)) {
    if (curve.getFunction() != Function::Erf && curve.getFunction() != Function::Tanh)
      continue;
    for (Value input : ancestorsOf(curve.getInputs().front(), searchedBeforeCurve))
      if (raiseGeluOf(facts, curve, input))
        break;
  }
}

} // namespace ingot::raise
