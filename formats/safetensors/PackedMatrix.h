// Turns a GPTQ or AWQ matrix, which is stored transposed, into rows of a grouped type.
#pragma once

#include "formats/safetensors/QuantizationSettings.h"
#include "formats/safetensors/StoredTensor.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// Where a matrix's inputs go, so that those of a block share their group.
struct ColumnPlan {
  WeightType type;
  int64_t columns = 0;
  /// The group of each block.
  std::vector<int32_t> groups;
  /// The input of each column, or none if column k is input k. A column that pads its group to
  /// whole blocks repeats the input before it, and has weights of zero.
  std::vector<int32_t> order;
};

/// `groupOf` has each input's group, which is less than `groups`.
ColumnPlan planColumns(int64_t bits, std::span<const int32_t> groupOf, int64_t groups);

/// A linear layer's tensors, whose shapes agree.
struct PackedMatrix {
  PackedFormat format;
  int64_t bits;
  int64_t inputs;
  StoredTensor codes;
  StoredTensor zeros;
  /// Groups x outputs.
  StoredTensor scales;
  ColumnPlan plan;

  int64_t outputs() const { return scales.shape[1]; }
};

/// Transposes several rows at a time, and keeps them until each has been read. So rows may be read
/// in any order, and read in their own they need next to no memory.
class PackedRowReader {
public:
  PackedRowReader();
  /// The matrices of one reader share its limit on memory.
  Tensor rowsOf(PackedMatrix matrix) const;

private:
  class Cache;
  std::shared_ptr<Cache> cache;
};

} // namespace ingot
