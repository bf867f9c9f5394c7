// What a service has done, and how full it is.
#pragma once

#include <cstdint>
#include <vector>

namespace ingot::batching {

/// The pages of one cache group.
struct PoolMetrics {
  int64_t pageTokens = 0;
  int64_t pages = 0;
  /// Held by running requests, or by a slot that was kept.
  int64_t pagesInUse = 0;
  /// Held by no request, and kept for the prefix cache until they are needed.
  int64_t pagesCached = 0;
};

/// What was allocated on one GPU.
struct MemoryTaken {
  int device = 0;
  uint64_t deviceBytes = 0;
  /// With all that an image encoder takes.
  uint64_t weightBytes = 0;
  uint64_t poolBytes = 0;
  /// The recurrent states and their snapshots.
  uint64_t stateBytes = 0;
  uint64_t workingBytes = 0;
};

struct Metrics {
  int64_t runningRequests = 0;
  /// With those that were preempted.
  int64_t waitingRequests = 0;
  std::vector<PoolMetrics> pools;

  // Totals since the start.
  int64_t finishedRequests = 0;
  /// These two are among the finished.
  int64_t cancelledRequests = 0;
  int64_t failedRequests = 0;
  /// Of the prompts that have begun to run, and the part of them that came from the prefix cache.
  int64_t promptTokens = 0;
  int64_t cachedTokens = 0;
  int64_t generatedTokens = 0;
  /// The generated tokens whose logits had to be copied to the host.
  int64_t hostSampledTokens = 0;
  /// Those that were drafted, and of them those that the model drew too.
  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;
  int64_t preemptions = 0;
  int64_t steps = 0;
  /// The rows of all steps.
  int64_t stepTokens = 0;
  double stepSeconds = 0;
};

} // namespace ingot::batching
