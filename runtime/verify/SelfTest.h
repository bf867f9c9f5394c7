// Runs an artifact's embedded probe and compares it with the reference results.
//
// Once a checkpoint is compared, the reference's values replace it. Each layer is then judged on
// exact input, so rounding does not add up over the depth and a fault shows in its own layer alone.
#pragma once

#include "runtime/engine/Engine.h"

namespace ingot {

/// How one checkpoint, or the logits, compare with the reference.
struct Comparison {
  std::string name;
  double tolerance = 0;
  int64_t rows = 0;
  /// The worst row's relative L2 error; infinite if a value is not finite.
  double error = 0;
  /// Where the worst row was.
  int64_t position = 0;
  std::string variant;

  bool passes() const { return rows > 0 && error <= tolerance; }
};

struct SelfTestResult {
  /// The checkpoints in the model's order, then the logits, then those of a drafter.
  std::vector<Comparison> comparisons;
  int64_t replayedSteps = 0;
  /// The first position whose logits change in any bit when graphs are replayed.
  std::optional<int64_t> replayDiffersAt;
};

/// The header has a self-test.
Result<Capacity> selfTestCapacity(const schema::HeaderT &header);

/// An error means that the probe could not run. `engine` has the self-test's capacity.
Result<SelfTestResult> runSelfTest(artifact::Reader &artifact, Engine &engine, PageOrder order,
                                   bool useGraph);

} // namespace ingot
