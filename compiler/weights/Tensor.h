// A model's weights, read one row at a time so that no whole tensor is ever copied.
#pragma once

#include "compiler/weights/WeightType.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace ingot {

struct Tensor {
  WeightType type = WeightType::F32;
  /// Slowest axis first: a matrix is {outputs, inputs}.
  std::vector<int64_t> shape;
  /// Fills `bytes` with one row in `type`'s encoding. Keeps its file mapped, and is thread-safe.
  std::function<void(int64_t row, std::span<std::byte> bytes)> readRow;

  int64_t columns() const;
  /// The product of all axes but the last.
  int64_t rows() const;
  int64_t rowBytes() const { return bytesOf(type, columns()); }
  std::vector<float> decodeRow(int64_t row) const;
};

/// By the name that `llm.weight` uses.
using Weights = std::map<std::string, Tensor, std::less<>>;

} // namespace ingot
