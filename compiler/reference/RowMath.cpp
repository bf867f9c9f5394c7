#include "compiler/reference/RowMath.h"

#include <llvm/Support/Parallel.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ingot::reference {

float dot(std::span<const float> left, std::span<const float> right) {
  // Separate sums vectorize, and lose less to rounding than one does.
  constexpr size_t lanes = 16;
  std::array<float, lanes> sums = {};
  size_t index = 0;
  for (; index + lanes <= left.size(); index += lanes)
    for (size_t lane = 0; lane < lanes; ++lane)
      sums[lane] += left[index + lane] * right[index + lane];
  float total = std::reduce(sums.begin(), sums.end());
  for (; index < left.size(); ++index)
    total += left[index] * right[index];
  return total;
}

Rows embed(const Tensor &table, std::span<const int32_t> tokens) {
  Rows result(std::ssize(tokens), table.columns());
  for (int64_t row = 0; row < result.count; ++row)
    std::ranges::copy(table.decodeRow(tokens[row]), result[row].begin());
  return result;
}

Rows linear(const Rows &input, const Tensor &matrix, void (*roundWeights)(std::span<float>)) {
  // A thread takes a run of outputs, so that threads seldom write to one cache line.
  constexpr int64_t runLength = 64;
  Rows result(input.count, matrix.rows());
  llvm::parallelFor(0, (result.width + runLength - 1) / runLength, [&](int64_t run) {
    int64_t end = std::min((run + 1) * runLength, result.width);
    for (int64_t output = run * runLength; output < end; ++output) {
      std::vector<float> weights = matrix.decodeRow(output);
      if (roundWeights)
        roundWeights(weights);
      for (int64_t row = 0; row < input.count; ++row)
        result[row][output] = dot(weights, input[row]);
    }
  });
  return result;
}

Rows normalize(Rows rows, const Norm &norm) {
  for (size_t start = 0; start < rows.values.size(); start += norm.size) {
    std::span<float> run = std::span(rows.values).subspan(start, norm.size);
    auto size = double(norm.size);
    double mean = norm.subtractsMean ? std::accumulate(run.begin(), run.end(), 0.0) / size : 0;
    double squares = 0;
    for (double element : run)
      squares += (element - mean) * (element - mean);
    double rms = std::sqrt(squares / size + norm.epsilon);
    for (size_t index = start; index < start + norm.size; ++index)
      rows.values[index] =
          norm.gain[index % norm.gain.size()] * ((rows.values[index] - mean) / rms) +
          norm.bias[index % norm.bias.size()];
  }
  return rows;
}

Rows hadamard(Rows rows, int64_t size) {
  // Sylvester's matrix is a product of one 2 x 2 sum and difference for each bit of an index.
  std::vector<double> values(rows.values.begin(), rows.values.end());
  for (size_t bit = 1; bit < size_t(size); bit *= 2) {
    for (size_t index = 0; index < values.size(); ++index) {
      if (index & bit)
        continue;
      double low = values[index];
      double high = values[index + bit];
      values[index] = low + high;
      values[index + bit] = low - high;
    }
  }
  for (size_t index = 0; index < values.size(); ++index)
    rows.values[index] = values[index] / std::sqrt(size);
  return rows;
}

Rows rope(Rows rows, const Rotation &rotation) {
  int64_t pairs = std::ssize(rotation.frequencies);
  for (int64_t position = 0; position < rows.count; ++position) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      double angle = double(position) * rotation.frequencies[pair];
      double cosine = rotation.amplitude * std::cos(angle);
      double sine = rotation.amplitude * std::sin(angle);
      for (int64_t head = 0; head < rows.width; head += rotation.headSize) {
        float &first = rows[position][head + (rotation.adjacent ? 2 * pair : pair)];
        float &second = rows[position][head + (rotation.adjacent ? 2 * pair + 1 : pair + pairs)];
        double turnedFirst = first * cosine - second * sine;
        second = first * sine + second * cosine;
        first = turnedFirst;
      }
    }
  }
  return rows;
}

} // namespace ingot::reference
