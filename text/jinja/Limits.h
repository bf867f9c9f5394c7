// What a template may use. Templates come with downloaded models, so none may hang or crash ingot.
#pragma once

#include "support/Result.h"

#include <algorithm>
#include <cstddef>

namespace ingot::jinja {

inline constexpr size_t maxSourceBytes = size_t{1} << 20;
/// Names are compared and copied at the price of one step.
inline constexpr size_t maxNameBytes = 128;
/// Blocks inside blocks, brackets inside brackets, and lists and dicts inside each other.
inline constexpr int maxNesting = 64;
/// Operators applied to each other's results in one expression.
inline constexpr int maxExpressionHeight = 256;
/// Blocks and expressions being evaluated at once, through all macro calls.
inline constexpr int maxEvaluationDepth = 512;
/// The output, and any one value with all that it contains.
inline constexpr size_t maxValueBytes = size_t{64} << 20;
/// As in Jinja's sandbox.
inline constexpr size_t maxRangeLength = 100'000;
/// The steps that any rendering may take. A large input gets more, at the two rates below.
inline constexpr size_t leastStepLimit = 10'000'000;
inline constexpr size_t stepsPerInputByte = 4;
/// Some templates look at every message again for each message.
inline constexpr size_t stepsPerMessage = 8192;
inline constexpr size_t maxCountedMessages = 32768;
/// Reading or writing this much text counts as one step.
inline constexpr size_t bytesPerStep = 64;
/// Making a string, a list or a dict counts as this many more, which bounds their memory.
inline constexpr size_t stepsPerAllocation = 2;

inline Status checkSize(size_t bytes) {
  if (bytes > maxValueBytes)
    return fail("a value or the output is larger than the limit of {} MiB", maxValueBytes >> 20);
  return {};
}

/// Counts the work of one rendering.
class Budget {
public:
  Budget(size_t inputBytes, size_t messages)
      : limit(std::max(leastStepLimit,
                       stepsPerInputByte * inputBytes +
                           stepsPerMessage * std::min(messages, maxCountedMessages))) {}

  Status spend(size_t steps) {
    used += steps;
    if (used > limit)
      return fail("rendering takes more than the limit of {} steps", limit);
    return {};
  }

  Status spendBytes(size_t bytes) { return spend(1 + bytes / bytesPerStep); }
  /// Decoding or formatting text is several times the work of copying it.
  Status spendDecoding(size_t bytes) { return spendBytes(8 * bytes); }

private:
  size_t limit;
  size_t used = 0;
};

/// Counts one level of recursion while it lives.
class DepthGuard {
public:
  explicit DepthGuard(int &depth) : depth(depth) { ++depth; }
  DepthGuard(const DepthGuard &) = delete;
  DepthGuard &operator=(const DepthGuard &) = delete;
  ~DepthGuard() { --depth; }

private:
  int &depth;
};

} // namespace ingot::jinja
