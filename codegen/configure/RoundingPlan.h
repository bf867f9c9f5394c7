// Decides which linear layers get their input rounded by the kernel that computes it.
//
// Otherwise every workgroup of a mat-vec repeats the rounding, and a thin matmul waits for a launch
// of its own.
#pragma once

#include "codegen/configure/Chooser.h"

namespace ingot::kernel {

/// The formats of a fusion's matrices.
llvm::SmallVector<WeightType> weightsOf(llm::FusionOp fusion);

class RoundingPlan {
public:
  struct Input {
    ActivationsType type;
    /// What it would be if the earlier kernel had its first candidate.
    ActivationsType usual;
  };

  explicit RoundingPlan(const Chooser &chooser) : chooser(chooser) {}

  /// Notes that a kernel ends with a fusion's result in this layout. `usual` is the layout of its
  /// first candidate.
  void offer(mlir::Value result, mlir::Type layout, mlir::Type usual);
  void offer(mlir::ValueRange results, StripType layout) {
    for (mlir::Value result : results)
      offer(result, layout, layout);
  }

  /// Its types are null unless an earlier kernel rounds the fusion's input.
  Input inputOf(llm::FusionOp fusion) const { return inputs.lookup(fusion); }

private:
  const Chooser &chooser;
  llvm::DenseMap<mlir::Operation *, Input> inputs;
};

} // namespace ingot::kernel
