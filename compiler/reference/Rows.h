// The interpreter's tensors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::reference {

/// A row for each token, with its heads end to end. Narrower floats are held as the f32 of the same
/// value, and booleans as 0 or 1.
struct Rows {
  int64_t count = 0;
  int64_t width = 0;
  std::vector<float> values;

  Rows() = default;
  Rows(int64_t count, int64_t width) : count(count), width(width), values(count * width) {}

  std::span<float> operator[](int64_t row) { return std::span(values).subspan(row * width, width); }
  std::span<const float> operator[](int64_t row) const {
    return std::span(values).subspan(row * width, width);
  }
};

} // namespace ingot::reference
