// One of a problem's candidates, as a tuning file, a pass's option or a kernel names it.
#pragma once

#include "codegen/configure/Candidates.h"

namespace ingot::kernel {

struct Choice {
  const Target *target;
  /// Its name.
  std::string problem;
  Candidates candidates;
  mlir::Attribute shape;

  /// The one of these that is for the same problem and target, or null.
  const Choice *findIn(llvm::ArrayRef<Choice> choices) const;
  /// What the `choices` option of `kernel-configure` takes.
  std::string asOption() const;
  /// What to try after a spill: the first candidate that is likely to need clearly fewer registers,
  /// or else any fewer.
  std::optional<Choice> withFewerRegisters() const;
};

/// A shape's fields, such as "waves=4 rows=8".
std::string nameOfShape(mlir::Attribute shape);

/// Fails unless `problem` names a problem, and `shape` one of its candidates. The order of fields
/// and their letter case do not matter.
Result<Choice> parseChoice(const Tuner &tuner, llvm::StringRef problem, llvm::StringRef shape);
/// The inverse of `asOption`.
Result<Choice> parseChoice(const Tuner &tuner, llvm::StringRef option);
/// The choice that a selected kernel was built with, if it had one.
std::optional<Choice> choiceOf(FuncOp kernel, const Target &target);

} // namespace ingot::kernel
