#include "compiler/raise/Polynomial.h"

#include <cmath>

using namespace mlir;

namespace ingot::raise {
namespace {

/// A longer formula stays one factor: nothing that is raised has as many summands.
constexpr size_t maxMonomials = 16;

Polynomial raised(Term base, double exponent) {
  Polynomial expanded(base);
  if (exponent == 2 || exponent == 3)
    return exponent == 2 ? expanded * expanded : expanded * expanded * expanded;
  if (exponent != -1 || expanded.coefficients.size() != 1)
    return Polynomial::power(base, exponent);
  const auto &[monomial, coefficient] = *expanded.coefficients.begin();
  Polynomial inverse = Polynomial::constant(1 / coefficient);
  for (auto [factor, power] : monomial)
    inverse = inverse * Polynomial::power(factor, -power);
  return inverse;
}

Polynomial expand(Term term) {
  if (term->kind == TermKind::Number)
    return Polynomial::constant(term->number);
  if (term->kind != TermKind::Apply || !term->type.isFloat())
    return Polynomial::power(term, 1);
  Term left = term->operands.front(), right = term->operands.back();
  switch (term->function) {
  case Function::Neg:
    return Polynomial(left) * -1;
  case Function::Add:
    return Polynomial(left) + Polynomial(right);
  case Function::Sub:
    return Polynomial(left) - Polynomial(right);
  case Function::Mul:
    return Polynomial(left) * Polynomial(right);
  case Function::Div:
    return Polynomial(left) * raised(right, -1);
  case Function::Sqrt:
    return raised(left, 0.5);
  case Function::Pow:
    return right->asConstant() ? raised(left, *right->asConstant()) : Polynomial::power(term, 1);
  default:
    return Polynomial::power(term, 1);
  }
}

} // namespace

Polynomial::Polynomial(Term term) : Polynomial(expand(term)) {
  if (coefficients.size() > maxMonomials)
    *this = power(term, 1);
}

Polynomial Polynomial::constant(double value) {
  Polynomial result;
  if (value != 0)
    result.coefficients[{}] = value;
  return result;
}

Polynomial Polynomial::power(Term base, double exponent) {
  Polynomial result;
  result.coefficients[{{base, exponent}}] = 1;
  return result;
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const auto &[monomial, coefficient] : other.coefficients) {
    sum.coefficients[monomial] += coefficient;
    if (sum.coefficients[monomial] == 0)
      sum.coefficients.erase(monomial);
  }
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const auto &[left, leftCoefficient] : coefficients) {
    for (const auto &[right, rightCoefficient] : other.coefficients) {
      Monomial monomial = left;
      for (auto [factor, power] : right) {
        monomial[factor] += power;
        if (monomial[factor] == 0)
          monomial.erase(factor);
      }
      product.coefficients[monomial] += leftCoefficient * rightCoefficient;
    }
  }
  return product;
}

bool Polynomial::matches(const Polynomial &other, Type type) const {
  // In f32, this admits constants that were typed with five digits.
  double tolerance = type.isBF16() ? 2e-2 : type.isF16() ? 2e-3 : 2e-5;
  return llvm::equal(coefficients, other.coefficients, [&](const auto &left, const auto &right) {
    return left.first == right.first &&
           std::abs(left.second - right.second) <= tolerance * std::abs(right.second);
  });
}

double Polynomial::constantPart() const {
  auto found = coefficients.find({});
  return found == coefficients.end() ? 0 : found->second;
}

} // namespace ingot::raise
