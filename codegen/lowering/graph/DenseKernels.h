// Builds the kernel of each group of a schedule.
#pragma once

#include "codegen/lowering/graph/Elements.h"
#include "codegen/lowering/graph/Schedule.h"

namespace ingot::dense {

/// The workgroup of products and attention; codegen/device/DenseProduct.h has the same numbers.
inline constexpr int64_t denseWaves = 4;
inline constexpr int64_t denseColumns = denseWaves * kernel::matrixSize;
inline constexpr int64_t denseProductRows = 2 * kernel::matrixSize;

/// A group with the buffer that its kernel fills.
struct Job : Group {
  mlir::Value buffer;

  /// Stores the root's element at the flat index, where the anchor's element is `value`.
  mlir::Value finish(Elements &elements, mlir::Value flat, mlir::Value value) const;
};

void buildKernel(Program &program, const Job &job);
void buildAttention(Program &program, const Job &job, graph::AttentionOp attention);

} // namespace ingot::dense
