#include "dialects/size/Dim.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Support/MathExtras.h>

#include <map>
#include <numeric>

using namespace mlir;

namespace ingot {
namespace {

/// These bound the time and the recursion of everything that walks an expression.
constexpr int64_t maxNodes = 1 << 15;
constexpr size_t maxTerms = 256;
constexpr size_t maxExpandedTerms = 32;
constexpr int maxCaseSplits = 3;

Dim invalid(MLIRContext *context) { return Dim::get(context, DimKind::Invalid, 0, "", {}, 1); }

Dim make(DimKind kind, int64_t value, ArrayRef<Dim> operands) {
  MLIRContext *context = operands.front().getContext();
  int64_t nodes = 1;
  for (Dim operand : operands)
    nodes += operand.isValid() ? operand.getNodes() : maxNodes;
  return nodes > maxNodes ? invalid(context) : Dim::get(context, kind, value, "", operands, nodes);
}

/// An order that does not depend on addresses, so that the same input gives the same artifact.
struct Precedes {
  bool operator()(ArrayRef<Dim> left, ArrayRef<Dim> right) const {
    auto [first, second] = std::ranges::mismatch(left, right);
    if (first == left.end() || second == right.end())
      return second != right.end();
    auto key = [](Dim dim) { return std::tuple(dim.getKind(), dim.getName(), dim.getValue()); };
    return key(*first) != key(*second) ? key(*first) < key(*second)
                                       : (*this)(first->getOperands(), second->getOperands());
  }
};

/// Coefficients by their sorted factors, none of which is a sum or a product.
struct Polynomial {
  std::map<Shape, int64_t, Precedes> terms;
  bool overflowed = false;

  Polynomial() = default;
  explicit Polynomial(Dim dim) { add(dim); }

  void add(const Shape &factors, int64_t coefficient) {
    int64_t &sum = terms[factors];
    overflowed |= __builtin_add_overflow(sum, coefficient, &sum);
    if (sum == 0)
      terms.erase(factors);
  }

  void add(Dim dim) {
    overflowed |= !dim.isValid();
    if (dim.getKind() == DimKind::Product)
      return add(Shape(dim.getOperands()), dim.getValue());
    if (dim.getKind() != DimKind::Sum && dim.getKind() != DimKind::Constant)
      return add({dim}, 1);
    add({}, dim.getValue());
    for (Dim term : dim.getOperands())
      add(term);
  }

  Dim build(MLIRContext *context) const {
    if (overflowed || terms.size() > maxTerms)
      return invalid(context);
    int64_t constant = 0;
    Shape summands;
    for (const auto &[factors, coefficient] : terms) {
      if (factors.empty())
        constant = coefficient;
      else if (factors.size() == 1 && coefficient == 1)
        summands.push_back(factors.front());
      else
        summands.push_back(make(DimKind::Product, coefficient, factors));
    }
    if (summands.empty())
      return constantDim(context, constant);
    return summands.size() == 1 && constant == 0 ? summands.front()
                                                 : make(DimKind::Sum, constant, summands);
  }
};

/// Doubles cannot overflow here, and are exact wherever a bound is near zero.
struct Bounds {
  double lowest;
  double highest;
};

Bounds boundsOf(Dim dim) {
  auto value = static_cast<double>(dim.getValue());
  auto parts = llvm::map_to_vector(dim.getOperands(), boundsOf);
  Bounds result = {value, value};
  switch (dim.getKind()) {
  case DimKind::Constant:
    return result;
  case DimKind::Symbol:
    return {value, maxElements};
  case DimKind::Element:
  case DimKind::Invalid:
    return {-maxElementValue, maxElementValue};
  case DimKind::Max:
    return {std::max(parts[0].lowest, parts[1].lowest),
            std::max(parts[0].highest, parts[1].highest)};
  case DimKind::Min:
    return {std::min(parts[0].lowest, parts[1].lowest),
            std::min(parts[0].highest, parts[1].highest)};
  case DimKind::FloorDiv:
    return {std::min(parts[0].lowest, 0.0), std::max(parts[0].highest, 0.0)};
  case DimKind::Select:
    return {std::min(parts[1].lowest, parts[2].lowest),
            std::max(parts[1].highest, parts[2].highest)};
  case DimKind::Product:
    for (auto [lowest, highest] : parts) {
      auto [least, most] = std::minmax({result.lowest * lowest, result.lowest * highest,
                                        result.highest * lowest, result.highest * highest});
      result = {least, most};
    }
    return result;
  case DimKind::Sum:
    for (auto [lowest, highest] : parts)
      result = {result.lowest + lowest, result.highest + highest};
    return result;
  }
  llvm_unreachable("unknown kind of expression");
}

/// Where bounds do not settle it, tries each operand of a maximum or minimum in its place.
bool prove(Dim condition, int splits) {
  if (!condition.isValid())
    return false;
  if (boundsOf(condition).lowest >= 0)
    return true;
  if (splits == 0)
    return false;
  int tried = 0;
  for (const auto &term : Polynomial(condition).terms) {
    if (term.first.size() != 1)
      continue;
    Dim atom = term.first.front();
    if ((atom.getKind() != DimKind::Max && atom.getKind() != DimKind::Min) || ++tried > 2)
      continue;
    auto holdsWith = [&](Dim operand) {
      return prove(condition + (operand - atom) * term.second, splits - 1);
    };
    bool oneIsEnough = (atom.getKind() == DimKind::Max) == (term.second > 0);
    if (oneIsEnough ? llvm::any_of(atom.getOperands(), holdsWith)
                    : llvm::all_of(atom.getOperands(), holdsWith))
      return true;
  }
  return false;
}

Dim extreme(DimKind kind, Dim left, Dim right) {
  if (left.asConstant() && right.asConstant())
    return (left.getValue() < right.getValue()) == (kind == DimKind::Min) ? left : right;
  if (Precedes()(right, left))
    std::swap(left, right);
  if (always(left - right))
    return kind == DimKind::Max ? left : right;
  if (always(right - left))
    return kind == DimKind::Max ? right : left;
  return make(kind, 0, {left, right});
}

} // namespace

std::optional<int64_t> DimAttr::asConstant() const {
  return getKind() == DimKind::Constant ? std::optional(getValue()) : std::nullopt;
}

Dim constantDim(MLIRContext *context, int64_t value) {
  return Dim::get(context, DimKind::Constant, value, "", {}, 1);
}

Dim symbolDim(MLIRContext *context, StringRef name, int64_t minimum) {
  return Dim::get(context, DimKind::Symbol, minimum, name, {}, 1);
}

Dim elementDim(MLIRContext *context, StringRef input, int64_t index) {
  return Dim::get(context, DimKind::Element, index, input, {}, 1);
}

Dim operator+(Dim left, Dim right) {
  Polynomial sum(left);
  sum.add(right);
  return sum.build(left.getContext());
}

Dim operator*(Dim left, Dim right) {
  Polynomial first(left), second(right), result;
  // Multiplying out long sums would grow without bound, so a quotient by 1 brackets each.
  if (std::min(first.terms.size(), second.terms.size()) > 1 &&
      first.terms.size() * second.terms.size() > maxExpandedTerms) {
    Dim one = constantDim(left.getContext(), 1);
    return make(DimKind::FloorDiv, 0, {left, one}) * make(DimKind::FloorDiv, 0, {right, one});
  }
  result.overflowed = first.overflowed || second.overflowed;
  for (const auto &[leftFactors, leftCoefficient] : first.terms) {
    for (const auto &[rightFactors, rightCoefficient] : second.terms) {
      Shape factors;
      std::merge(leftFactors.begin(), leftFactors.end(), rightFactors.begin(), rightFactors.end(),
                 std::back_inserter(factors), Precedes());
      int64_t coefficient = 0;
      result.overflowed |= __builtin_mul_overflow(leftCoefficient, rightCoefficient, &coefficient);
      result.add(factors, coefficient);
    }
  }
  return result.build(left.getContext());
}

Dim max(Dim left, Dim right) { return extreme(DimKind::Max, left, right); }
Dim min(Dim left, Dim right) { return extreme(DimKind::Min, left, right); }

Dim exactDiv(Dim dividend, Dim divisor) {
  MLIRContext *context = dividend.getContext();
  Polynomial by(divisor);
  if (by.terms.empty() || by.overflowed)
    return {};
  // Long division, by the divisor's term of the highest degree.
  auto degree = [](const auto &term) { return term.first.size(); };
  const auto &[factors, coefficient] = *std::ranges::max_element(by.terms, {}, degree);
  if (coefficient < 0)
    return {};
  Dim quotient = constantDim(context, 0);
  for (size_t round = 0; round < maxTerms && !dividend.is(0); ++round) {
    Polynomial part;
    for (const auto &[all, multiple] : Polynomial(dividend).terms) {
      Shape rest;
      std::set_difference(all.begin(), all.end(), factors.begin(), factors.end(),
                          std::back_inserter(rest), Precedes());
      if (rest.size() + factors.size() == all.size() && multiple % coefficient == 0) {
        part.add(rest, multiple / coefficient);
        break;
      }
    }
    if (part.terms.empty() || !dividend.isValid())
      return {};
    quotient = quotient + part.build(context);
    dividend = dividend - part.build(context) * divisor;
  }
  return dividend.is(0) ? quotient : Dim();
}

Dim floorDiv(Dim dividend, Dim divisor) {
  if (dividend.asConstant() && divisor.asConstant())
    return constantDim(
        dividend.getContext(),
        llvm::divideFloorSigned(dividend.getValue(), std::max<int64_t>(divisor.getValue(), 1)));
  if (Dim quotient = exactDiv(dividend, divisor))
    return quotient;
  divisor = max(divisor, 1);
  if (dividend.getKind() == DimKind::Sum && divisor.asConstant()) {
    Dim constant = constantDim(dividend.getContext(), dividend.getValue());
    if (Dim quotient = exactDiv(dividend - constant, divisor))
      return quotient + floorDiv(constant, divisor);
  }
  return make(DimKind::FloorDiv, 0, {dividend, divisor});
}

Dim select(Dim condition, Dim then, Dim otherwise) {
  if (then == otherwise || always(condition))
    return then;
  return never(condition) ? otherwise : make(DimKind::Select, 0, {condition, then, otherwise});
}

Dim equal(Dim left, Dim right) { return min(left - right, right - left); }

bool always(Dim condition) { return prove(condition, maxCaseSplits); }

Dim replaceSymbols(Dim dim, function_ref<Dim(Dim)> replace) {
  MLIRContext *context = dim.getContext();
  auto parts = llvm::map_to_vector(dim.getOperands(),
                                   [&](Dim part) { return replaceSymbols(part, replace); });
  switch (dim.getKind()) {
  case DimKind::Symbol:
    return replace(dim);
  case DimKind::Constant:
  case DimKind::Element:
  case DimKind::Invalid:
    return dim;
  case DimKind::Max:
  case DimKind::Min:
    return extreme(dim.getKind(), parts[0], parts[1]);
  case DimKind::FloorDiv:
    return floorDiv(parts[0], parts[1]);
  case DimKind::Select:
    return select(parts[0], parts[1], parts[2]);
  case DimKind::Product:
    return product(context, parts) * dim.getValue();
  case DimKind::Sum:
    return std::accumulate(parts.begin(), parts.end(), constantDim(context, dim.getValue()));
  }
  llvm_unreachable("unknown kind of expression");
}

ArrayAttr dimsAttr(MLIRContext *context, ArrayRef<Dim> dims) {
  return ArrayAttr::get(context, SmallVector<Attribute>(dims.begin(), dims.end()));
}

Dim product(MLIRContext *context, ArrayRef<Dim> factors) {
  Dim result = constantDim(context, 1);
  for (Dim factor : factors)
    result = result * factor;
  return result;
}

} // namespace ingot
