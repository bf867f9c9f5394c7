// Proves inequalities between symbolic integers, for every value of their symbols.
#pragma once

#include "dialects/graph/GraphDialect.h"

namespace ingot::raise {

/// The summands of a polynomial, without its constant.
llvm::SmallVector<Dim> summandsOf(Dim polynomial);
bool mentions(Dim expression, Dim symbol);

/// `known` gives the value of a part, or nothing to have it computed from its operands. A symbol
/// that it does not know is NaN.
double valueOf(Dim expression, llvm::function_ref<std::optional<double>(Dim)> known);

/// A condition is an integer that holds unless it is negative. A "no" may mean that no proof was
/// found: products of symbols are opaque, and the number of cases is limited.
class Prover {
public:
  void assume(Dim condition);
  bool proves(Dim condition);
  bool provesEqual(Dim left, Dim right) { return proves(left - right) && proves(right - left); }
  /// Replaces each minimum, maximum and selection whose outcome is proved.
  Dim simplify(Dim expression);

private:
  llvm::SmallVector<Dim> facts;
  llvm::DenseMap<Dim, bool> verdicts;
};

} // namespace ingot::raise
