// Raises what divides a row by one of its sums: RMS norms, layer norms and softmax.
#include "compiler/raise/Polynomial.h"
#include "compiler/raise/Raising.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

constexpr size_t searchedBefore = 8;
constexpr size_t searchedAfter = 24;

bool sumsRows(ReduceOp reduce) {
  return (reduce.getKind() == Reduction::Sum || reduce.getKind() == Reduction::Mean) &&
         elementOf(reduce).isFloat() && reduce.getAxes() == ArrayRef(rankOf(reduce) - 1);
}

/// Formulas in terms of one element of `rows`.
class RowFormulas {
public:
  RowFormulas(GraphFacts &facts, Value rows)
      : elements(facts), rows(rows), index(elements.variables(shapeOf(rows))) {
    elements.stopAt(rows);
  }

  /// Zero for a tensor of another shape.
  Polynomial of(Value tensor) {
    return shapeOf(tensor) == shapeOf(rows) ? Polynomial(elements.at(tensor, index)) : Polynomial();
  }

  Term resultOf(ReduceOp reduce) {
    Shape row = index;
    row.back() = elements.dim(0);
    return elements.at(reduce, row);
  }

  /// The mean of the rows that `reduce` sums, whose length is constant.
  Polynomial meanOf(ReduceOp reduce) {
    auto length = static_cast<double>(shapeOf(rows).back().getValue());
    return Polynomial(resultOf(reduce)) * (reduce.getKind() == Reduction::Sum ? 1 / length : 1);
  }

  /// The mean of `rows` themselves, if the graph computes it.
  std::optional<Polynomial> mean() {
    for (Value near : descendantsOf(rows, searchedBefore))
      for (Operation *user : near.getUsers())
        if (auto reduce = dyn_cast<ReduceOp>(user);
            reduce && sumsRows(reduce) && of(near).matches(of(rows), elementOf(rows)))
          return meanOf(reduce);
    return std::nullopt;
  }

private:
  Elements elements;
  Value rows;
  Shape index;
};

/// The epsilon with which `formula` is numerator / sqrt(variance + epsilon).
std::optional<double> matchNorm(const Polynomial &formula, const Polynomial &numerator,
                                const Polynomial &variance, Type type) {
  if (formula.coefficients.empty())
    return std::nullopt;
  for (auto [factor, power] : formula.coefficients.begin()->first) {
    if (power != -0.5 || !formula.matches(numerator * Polynomial::power(factor, power), type))
      continue;
    Polynomial radicand(factor);
    double epsilon = radicand.constantPart();
    if (epsilon >= 0 && radicand.matches(variance + Polynomial::constant(epsilon), type))
      return epsilon;
  }
  return std::nullopt;
}

void replaceByNorm(Value result, graph::NormKind kind, Value rows, double epsilon) {
  graph::Builder builder(result.getDefiningOp());
  Value norm = builder.norm(kind, builder.cast(rows, elementOf(result)), float(epsilon));
  result.replaceAllUsesWith(norm);
}

/// Looks for the norm of `rows` that `reduce` is part of.
bool raiseNorm(GraphFacts &facts, ReduceOp reduce, Value rows) {
  if (shapeOf(rows) != shapeOf(reduce.getInput()) || !elementOf(rows).isFloat())
    return false;
  RowFormulas formulas(facts, rows);
  Type type = elementOf(reduce);
  Polynomial element = formulas.of(rows), summed = formulas.of(reduce.getInput());
  std::optional<Polynomial> mean = formulas.mean();

  struct Form {
    graph::NormKind kind;
    Polynomial numerator;
    Polynomial variance;
  };
  SmallVector<Form, 2> forms;
  Polynomial centred = element - mean.value_or(Polynomial()), average = formulas.meanOf(reduce);
  if (mean && summed.matches(centred * centred, type))
    forms.push_back({graph::NormKind::Layer, centred, average});
  if (summed.matches(element * element, type)) {
    forms.push_back({graph::NormKind::Rms, element, average});
    if (mean)
      forms.push_back({graph::NormKind::Layer, centred, average - *mean * *mean});
  }

  for (const Form &form : forms) {
    for (Value result : descendantsOf(reduce, searchedAfter)) {
      if (auto epsilon = matchNorm(formulas.of(result), form.numerator, form.variance, type)) {
        replaceByNorm(result, form.kind, rows, *epsilon);
        return true;
      }
    }
  }
  return false;
}

void raiseSoftmax(GraphFacts &facts, ReduceOp reduce, MapOp exponential) {
  RowFormulas formulas(facts, exponential);
  Polynomial share = formulas.of(exponential) * Polynomial::power(formulas.resultOf(reduce), -1);
  for (Value result : descendantsOf(reduce, searchedAfter)) {
    if (!formulas.of(result).matches(share, elementOf(reduce)))
      continue;
    graph::Builder builder(result.getDefiningOp());
    Value scores = builder.cast(exponential.getInputs().front(), elementOf(result));
    result.replaceAllUsesWith(SoftmaxOp::create(builder, scores.getType(), scores));
    return;
  }
}

} // namespace

void raiseNorms(GraphFacts &facts) {
  for (ReduceOp reduce : allOps<ReduceOp>(facts)) {
    if (!sumsRows(reduce))
      continue;
    MapOp exponential = definingMap(reduce.getInput(), Function::Exp);
    if (exponential && reduce.getKind() == Reduction::Sum)
      raiseSoftmax(facts, reduce, exponential);
    if (shapeOf(reduce.getInput()).back().asConstant().value_or(0) < 2)
      continue;
    // The farthest comes first: a layer norm is also the RMS norm of its centred rows.
    SmallVector<Value> candidates = ancestorsOf(reduce.getInput(), searchedBefore);
    for (Value rows : llvm::reverse(llvm::drop_begin(candidates)))
      if (raiseNorm(facts, reduce, rows))
        break;
  }
}

} // namespace ingot::raise
