#include "compiler/reference/KernelNoise.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

namespace ingot::reference {

static float largestMagnitude(std::span<const float> values) {
  float largest = 0;
  for (float value : values)
    largest = std::max(largest, std::fabs(value));
  return largest;
}

float KernelNoise::sign() { return sample == 0 || random() < std::minstd_rand::max() / 2 ? 1 : -1; }

void KernelNoise::round(std::span<float> values, const Rounding &rounding) {
  std::vector<float> rounded(values.begin(), values.end());
  rounding(rounded);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] += sign() * (rounded[index] - values[index]);
}

void KernelNoise::roundCache(std::span<float> values, const Rounding &rounding, float reach,
                             float share) {
  std::vector<float> pushed(values.begin(), values.end());
  rounding(values);
  for (size_t index = 0; index < values.size(); ++index)
    pushed[index] = values[index] + (pushed[index] - values[index]) / (1 - 2 * reach);
  rounding(pushed);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] += sign() * share * (pushed[index] - values[index]);
}

void roundHeads(std::span<float> values, int64_t headSize, float largest, const Rounding &toByte) {
  for (size_t start = 0; start < values.size(); start += headSize) {
    std::span<float> head = values.subspan(start, headSize);
    float scale = largestMagnitude(head) / largest;
    if (scale == 0)
      continue;
    for (float &value : head)
      value /= scale;
    toByte(head);
    for (float &value : head)
      value *= scale;
  }
}

void swapNearTies(Rows &logits, const Rows &exact, int64_t choices) {
  if (choices >= logits.width)
    return;
  // Of the largest logit: some twenty times what the order of an f32 sum changes.
  constexpr float summingError = 0x1p-19F;
  std::vector<int64_t> experts(logits.width);
  for (int64_t row = 0; row < logits.count; ++row) {
    std::span<const float> scores = exact[row];
    // This is 0 where a checkpoint gives the router its input.
    float inputError = 0;
    for (int64_t expert = 0; expert < logits.width; ++expert)
      inputError = std::max(inputError, std::fabs(logits[row][expert] - scores[expert]));
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::sort(experts, [&](int64_t left, int64_t right) {
      std::weak_ordering order = std::weak_order(scores[left], scores[right]);
      return order == 0 ? left < right : order > 0;
    });
    int64_t last = experts[choices - 1], next = experts[choices];
    if (scores[last] - scores[next] < 4 * inputError + summingError * largestMagnitude(scores)) {
      logits[row][next] = scores[last];
      logits[row][last] = std::nextafter(scores[next], -INFINITY);
    }
  }
}

} // namespace ingot::reference
