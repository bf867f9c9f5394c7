#include "support/weights/Tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <numeric>

namespace ingot {

int64_t Tensor::columns() const { return shape.empty() ? 1 : shape.back(); }

int64_t Tensor::rows() const {
  if (shape.empty())
    return 1;
  return std::accumulate(shape.begin(), shape.end() - 1, int64_t{1}, std::multiplies());
}

std::vector<float> Tensor::decodeRow(int64_t row) const {
  std::vector<std::byte> bytes(rowBytes());
  readRow(row, bytes);
  std::vector<float> values(columns());
  decodeWeights(type, bytes, values);
  return values;
}

std::vector<float> Tensor::decodeAll() const {
  std::vector<float> values;
  for (int64_t row = 0; row < rows(); ++row) {
    std::vector<float> decoded = decodeRow(row);
    values.insert(values.end(), decoded.begin(), decoded.end());
  }
  return values;
}

/// Whether sizes in bytes can be computed from `shape` without overflow. No file's size bounds the
/// other axes of an empty tensor, so they have a lower limit.
static bool isPossible(const std::vector<int64_t> &shape) {
  int64_t room = int64_t{1} << (std::ranges::count(shape, 0) > 0 ? 24 : 56);
  for (int64_t extent : shape) {
    if (extent < 0 || extent > room)
      return false;
    room /= std::max<int64_t>(extent, 1);
  }
  return true;
}

Result<Tensor> mapTensor(const MappedFile &file, uint64_t offset, WeightType type,
                         std::vector<int64_t> shape) {
  if (!isPossible(shape))
    return fail("has the impossible shape [{}]", fmt::join(shape, ", "));
  Tensor tensor{type, std::move(shape)};
  if (tensor.columns() % rowMultiple(type) != 0)
    return fail("has rows of {} weights, but {} needs a multiple of {}", tensor.columns(),
                nameOf(type), blockWeights(type));
  uint64_t size = tensor.rows() * tensor.rowBytes();
  uint64_t fileSize = file.bytes().size();
  if (offset > fileSize || size > fileSize - offset)
    return fail("needs {} bytes at offset {}, but the file has {} bytes: it is truncated", size,
                offset, fileSize);
  tensor.readRow = [file, offset, rowBytes = tensor.rowBytes()](int64_t row,
                                                                std::span<std::byte> bytes) {
    assert(std::ssize(bytes) == rowBytes);
    std::ranges::copy(file.bytes().subspan(offset + row * rowBytes, rowBytes), bytes.begin());
  };
  return tensor;
}

Tensor makeTensor(std::vector<int64_t> shape, std::vector<float> values) {
  Tensor tensor{WeightType::F32, std::move(shape)};
  assert(tensor.rows() * tensor.columns() == std::ssize(values));
  tensor.readRow = [values = std::move(values),
                    columns = tensor.columns()](int64_t row, std::span<std::byte> bytes) {
    encodeWeights(WeightType::F32, std::span(values).subspan(row * columns, columns), bytes);
  };
  return tensor;
}

Tensor sliceRows(const Tensor &tensor, int64_t first, int64_t count) {
  auto readRow = [read = tensor.readRow, first](int64_t row, std::span<std::byte> bytes) {
    read(first + row, bytes);
  };
  return {tensor.type, {count, tensor.columns()}, readRow};
}

Tensor convert(Tensor tensor, WeightType type) {
  if (tensor.type == type)
    return tensor;
  Tensor converted{type, tensor.shape};
  converted.readRow = [source = std::move(tensor), type](int64_t row, std::span<std::byte> bytes) {
    encodeWeights(type, source.decodeRow(row), bytes);
  };
  return converted;
}

} // namespace ingot
