// Makes an `llm.weight` of a file's constants, float or quantized.
#pragma once

#include "compiler/onnx/Node.h"

namespace ingot::onnx {

/// A constant of the file, under whatever shape.
struct NamedConstant {
  std::string name;
  graph::Constant data;
  mlir::Value tensor;
};

std::optional<NamedConstant> constantOf(Import &import, mlir::Value tensor);

/// A matrix of N x K codes in blocks along K, as MatMulNBits has it.
struct Blocked {
  int64_t rows = 0, columns = 0, bits = 0, blockSize = 0;
  NamedConstant codes, scales;
  std::optional<NamedConstant> zeros;

  int64_t blocks() const { return llvm::divideCeil(columns, blockSize); }
  /// Packed zero points fill whole bytes in each row.
  int64_t zeroBytesPerRow() const { return llvm::divideCeil(blocks() * bits, 8); }
};

/// Takes the constants from the node's inputs at these indices. `matrix` has its sizes.
Result<Blocked> readBlocked(Node &node, Blocked matrix, std::array<size_t, 3> inputs);

/// An `llm.weight` whose values have yet to be multiplied by `factor`.
struct Packed {
  mlir::Value weight;
  double factor = 1;
};

/// Rounds the scales to f16, after moving them into its range.
Result<Packed> pack(Import &import, const Blocked &matrix);
/// The N x K values in f32, by general ops on the codes and the scales.
mlir::Value dequantizeExactly(Import &import, const Blocked &matrix);

/// The K x N operand of a product, or null if it is no matrix of the file.
Result<mlir::Value> storedMatrix(Import &import, mlir::Value right);

} // namespace ingot::onnx
