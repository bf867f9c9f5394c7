// Builds the kernel of each group of a schedule.
#pragma once

#include "codegen/lowering/graph/Elements.h"
#include "codegen/lowering/graph/Schedule.h"

namespace ingot::kernel {

/// A group with the buffer that its kernel fills.
struct Job : Group {
  mlir::Value buffer;

  /// The root's element at the flat index, where the anchor's element is `value`.
  mlir::Value rootAt(Elements &elements, mlir::Value flat, mlir::Value value) const;
  /// Fails the run if such an element is too large for the buffer.
  void expectStorable(Elements &elements, mlir::Value result) const;
  /// Computes, checks and stores it.
  mlir::Value finish(Elements &elements, mlir::Value flat, mlir::Value value) const;
};

void buildKernel(GraphProgram &program, const Job &job);
void buildAttention(GraphProgram &program, const Job &job, graph::AttentionOp attention);

} // namespace ingot::kernel
