// Formulas for single elements of tensors, in which layout has turned into index arithmetic.
#pragma once

#include "compiler/raise/Prover.h"
#include "dialects/graph/Constant.h"

#include <set>

namespace ingot::raise {

using graph::Function;

struct TermData;
/// Equal formulas of one `Terms` are the same pointer.
using Term = const TermData *;

enum class TermKind {
  Number,
  /// The integer `dim`.
  Integer,
  /// The boolean `dim >= 0`.
  Holds,
  /// `function` of `operands`.
  Apply,
  /// The element of `tensor` at `index`, of which no more is known.
  Element,
  /// The second operand, in which the symbol `dim` is the first: an index that data chooses.
  Lookup,
};

struct TermData {
  TermKind kind = TermKind::Number;
  double number = 0;
  Dim dim;
  Function function = Function::Cast;
  llvm::SmallVector<Term, 3> operands;
  /// The type of an Apply's result.
  mlir::Type type;
  mlir::Value tensor;
  Shape index;
  /// The data of an Element's tensor, if it is a weight.
  const graph::Constant *constant = nullptr;
  /// Counts the formula as a tree.
  int64_t size = 1;

  bool is(Function applied) const { return kind == TermKind::Apply && function == applied; }
  /// A boolean is 0 or 1.
  std::optional<double> asConstant() const;
  bool mentions(Dim symbol) const;
};

/// Makes terms. It folds constants, turns comparisons of integers into `Holds`, moves negations
/// inwards, and applies functions to the constant arms of a selection.
class Terms {
public:
  explicit Terms(mlir::MLIRContext *context) : context(context) {}

  Term number(double value);
  Term integer(Dim value);
  Term truth(bool value) { return holds(constantDim(context, value ? 0 : -1)); }
  Term holds(Dim condition);
  Term element(mlir::Value tensor, llvm::ArrayRef<Dim> index,
               const graph::Constant *constant = nullptr);
  Term lookup(Term chosen, Dim symbol, Term body);
  Term constant(double value, mlir::Type type);

  /// `type` is the result's.
  Term apply(Function function, llvm::ArrayRef<Term> operands, mlir::Type type);
  Term negate(Term condition);
  Term both(Term left, Term right) { return join(Function::And, left, right); }
  Term either(Term left, Term right) { return join(Function::Or, left, right); }
  Term select(Term condition, Term then, Term otherwise, mlir::Type type);

  mlir::MLIRContext *const context;
  Prover prover;

private:
  struct Precedes {
    bool operator()(const TermData &left, const TermData &right) const;
  };

  Term intern(TermData data);
  Term make(Function function, llvm::ArrayRef<Term> operands, mlir::Type type);
  Term join(Function function, Term left, Term right);
  Term applyToIntegers(Function function, Dim left, Dim right, mlir::Type type);
  Term applyToArms(Function function, llvm::ArrayRef<Term> operands, mlir::Type type);

  std::set<TermData, Precedes> all;
};

/// The operands of a tree of `and`. True has none.
llvm::SmallVector<Term> conjunctsOf(Term condition);

struct Binding {
  Dim symbol;
  int64_t value;
};

/// NaN if a symbol is not bound.
double valueAt(Dim expression, llvm::ArrayRef<Binding> bindings);
/// NaN if the term has a symbol that is not bound, or an element that is no weight's.
double evaluate(Term term, llvm::ArrayRef<Binding> bindings);

} // namespace ingot::raise
