// A model's weights, read one row at a time so that no whole tensor is ever copied.
#pragma once

#include "support/MappedFile.h"
#include "support/weights/WeightType.h"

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
  /// All rows, end to end. For small tensors.
  std::vector<float> decodeAll() const;
};

/// The tensor that lies `offset` bytes into `file`. Fails, in words that follow the tensor's name,
/// if the shape is impossible or the file is too short.
Result<Tensor> mapTensor(const MappedFile &file, uint64_t offset, WeightType type,
                         std::vector<int64_t> shape);

/// An f32 tensor that owns its values.
Tensor makeTensor(std::vector<int64_t> shape, std::vector<float> values);

/// The same weights in another type, converted as each row is read. A row is a whole number of
/// `type`'s blocks, and `type` is one that `encodeWeights` takes.
Tensor convert(Tensor tensor, WeightType type);

/// The matrix of `count` consecutive rows, from row `first` on.
Tensor sliceRows(const Tensor &tensor, int64_t first, int64_t count);

/// By the name that `llm.weight` uses.
using Weights = std::map<std::string, Tensor, std::less<>>;

struct WeightFiles {
  Weights weights;
  /// Every file that was read.
  std::vector<std::filesystem::path> inputs;
};

} // namespace ingot
