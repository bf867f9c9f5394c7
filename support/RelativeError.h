// The measure by which results are compared with a reference.
#pragma once

#include <cmath>
#include <limits>
#include <span>

namespace ingot {

/// The L2 norm of the difference over that of `expected`; infinite if a value is not finite.
inline double relativeError(std::span<const float> actual, std::span<const float> expected) {
  double difference = 0;
  double norm = 0;
  for (size_t index = 0; index < actual.size(); ++index) {
    difference += std::pow(double{actual[index]} - expected[index], 2);
    norm += std::pow(double{expected[index]}, 2);
  }
  double error = difference == 0 ? 0 : std::sqrt(difference / norm);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

} // namespace ingot
