// The data of a `graph.weight`, which stays in the model's mapped file.
#pragma once

#include "dialects/graph/GraphDialect.h"
#include "support/weights/Tensor.h"

namespace ingot::graph {

struct Constant {
  mlir::Type element;
  std::vector<int64_t> shape;
  /// Row-major and little-endian, at any alignment. An i1 takes a byte.
  std::span<const std::byte> bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;
  /// Whether two values of an 8-bit `element` share each byte, low nibble first.
  bool nibbles = false;

  int64_t count() const;
  /// `element` is an integer or i1.
  int64_t integerAt(int64_t index) const;
  /// Of any type.
  double numberAt(int64_t index) const;
  /// `element` is a float but f64. The tensor has this shape, or for a matrix its transpose's.
  Tensor asTensor(bool transposed = false) const;
};

/// By the name that `graph.weight` uses.
using Constants = std::map<std::string, Constant, std::less<>>;

int64_t bytesOfElement(mlir::Type element);

} // namespace ingot::graph
