#include "dialects/graph/Constant.h"

#include "support/weights/NarrowFloats.h"

#include <cstring>
#include <numeric>

namespace ingot::graph {

int64_t bytesOfElement(mlir::Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

/// The element's bits, with zeros above them.
static uint64_t bitsAt(const Constant &constant, int64_t index) {
  if (constant.nibbles)
    return std::to_integer<uint64_t>(constant.bytes[index / 2]) >> (index % 2 * 4) & 15;
  uint64_t bits = 0;
  int64_t size = bytesOfElement(constant.element);
  std::memcpy(&bits, constant.bytes.data() + index * size, size);
  return bits;
}

int64_t Constant::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

int64_t Constant::integerAt(int64_t index) const {
  uint64_t bits = bitsAt(*this, index);
  if (element.isInteger(1))
    return bits != 0;
  if (element.isUnsignedInteger())
    return static_cast<int64_t>(bits);
  return llvm::SignExtend64(bits, nibbles ? 4 : element.getIntOrFloatBitWidth());
}

double Constant::numberAt(int64_t index) const {
  if (element.isInteger())
    return static_cast<double>(integerAt(index));
  if (element.isF64())
    return std::bit_cast<double>(bitsAt(*this, index));
  auto bits = static_cast<uint32_t>(bitsAt(*this, index));
  return element.isF32()   ? std::bit_cast<float>(bits)
         : element.isF16() ? fromF16(bits)
                           : fromBF16(bits);
}

template <size_t Size>
static void copyColumn(const std::byte *source, int64_t stride, std::span<std::byte> column) {
  for (size_t offset = 0; offset < column.size(); offset += Size, source += stride)
    std::memcpy(column.data() + offset, source, Size);
}

Tensor Constant::asTensor(bool transposed) const {
  Tensor tensor = {element.isF32()   ? WeightType::F32
                   : element.isF16() ? WeightType::F16
                                     : WeightType::BF16,
                   shape};
  int64_t rowBytes = tensor.rowBytes(), size = bytesOfElement(element);
  if (transposed)
    std::ranges::reverse(tensor.shape);
  tensor.readRow = [kept = owner, first = bytes.data(), rowBytes, size,
                    transposed](int64_t row, std::span<std::byte> target) {
    if (transposed)
      (size == 4 ? copyColumn<4> : copyColumn<2>)(first + row * size, rowBytes, target);
    else
      std::memcpy(target.data(), first + row * rowBytes, rowBytes);
  };
  return tensor;
}

} // namespace ingot::graph
