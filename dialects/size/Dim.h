// Arithmetic on symbolic integers. Results are in normal form, so `==` compares polynomials.
#pragma once

#include <mlir/IR/BuiltinAttributes.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpImplementation.h>

namespace ingot {

/// The outermost operation of an expression.
enum class DimKind { Constant, Symbol, Element, Max, Min, FloorDiv, Select, Product, Sum, Invalid };

} // namespace ingot

#include "dialects/size/SizeDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/size/SizeAttributes.h.inc"

namespace ingot {

using Dim = DimAttr;
using Shape = llvm::SmallVector<Dim, 4>;

/// Kernels index a tensor with 32 bits, so no symbol is greater.
inline constexpr int64_t maxElements = (int64_t{1} << 31) - 1;
/// Leaves room for a few sums.
inline constexpr int64_t maxElementValue = int64_t{1} << 60;

Dim constantDim(mlir::MLIRContext *context, int64_t value);
/// A size that is given from outside, and is at least `minimum`.
Dim symbolDim(mlir::MLIRContext *context, llvm::StringRef name, int64_t minimum = 0);
/// An element of an integer input, saturated to +-maxElementValue.
Dim elementDim(mlir::MLIRContext *context, llvm::StringRef input, int64_t index);

Dim operator+(Dim left, Dim right);
Dim operator*(Dim left, Dim right);
inline Dim operator+(Dim left, int64_t right) {
  return left + constantDim(left.getContext(), right);
}
inline Dim operator*(Dim left, int64_t right) {
  return left * constantDim(left.getContext(), right);
}
inline Dim operator-(Dim value) { return value * -1; }
inline Dim operator-(Dim left, Dim right) { return left + -right; }
inline Dim operator-(Dim left, int64_t right) {
  return left - constantDim(left.getContext(), right);
}

Dim max(Dim left, Dim right);
Dim min(Dim left, Dim right);
inline Dim max(Dim left, int64_t right) { return max(left, constantDim(left.getContext(), right)); }
inline Dim min(Dim left, int64_t right) { return min(left, constantDim(left.getContext(), right)); }

/// A divisor below 1 counts as 1, unless it divides the polynomial exactly.
Dim floorDiv(Dim dividend, Dim divisor);
inline Dim floorDiv(Dim dividend, int64_t divisor) {
  return floorDiv(dividend, constantDim(dividend.getContext(), divisor));
}
inline Dim ceilDiv(Dim dividend, int64_t divisor) {
  return floorDiv(dividend + (divisor - 1), divisor);
}
/// The polynomial that gives `dividend` when multiplied by `divisor`, or null.
Dim exactDiv(Dim dividend, Dim divisor);

/// A condition is an integer that holds unless it is negative.
Dim select(Dim condition, Dim then, Dim otherwise);
/// The condition that two integers are equal.
Dim equal(Dim left, Dim right);
/// Whether `condition` is proved to hold for all inputs.
bool always(Dim condition);
inline bool never(Dim condition) { return always(-condition - 1); }

/// Puts what `replace` gives in the place of each symbol.
Dim replaceSymbols(Dim dim, llvm::function_ref<Dim(Dim)> replace);

mlir::ArrayAttr dimsAttr(mlir::MLIRContext *context, llvm::ArrayRef<Dim> dims);
Dim product(mlir::MLIRContext *context, llvm::ArrayRef<Dim> factors);
/// Such as `[batch, 384]`.
std::string toString(llvm::ArrayRef<Dim> shape);

/// The text of a `#size.dim` without its brackets.
void printDim(mlir::AsmPrinter &printer, Dim dim);
mlir::ParseResult parseDim(mlir::AsmParser &parser, Dim &dim);
mlir::ParseResult parseDims(mlir::AsmParser &parser, mlir::AsmParser::Delimiter delimiter,
                            Shape &dims);

} // namespace ingot
