// A tensor as it lies in a safetensors file.
#pragma once

#include "support/MappedFile.h"
#include "support/weights/WeightType.h"

#include <cstring>
#include <map>
#include <vector>

namespace ingot {

struct StoredTensor {
  /// Empty for I32, in which GPTQ and AWQ pack their codes.
  std::optional<WeightType> floatType;
  std::vector<int64_t> shape;
  MappedFile file;
  /// Within `file`.
  std::span<const std::byte> bytes;

  int64_t wordCount() const { return std::ssize(bytes) / int64_t{sizeof(uint32_t)}; }
  uint32_t word(int64_t index) const {
    uint32_t value = 0;
    std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
    return value;
  }

  /// Decodes elements from `first` on.
  void readFloats(int64_t first, std::span<float> values) const {
    decodeWeights(
        *floatType,
        bytes.subspan(bytesOf(*floatType, first), bytesOf(*floatType, std::ssize(values))), values);
  }
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

} // namespace ingot
