// The figures of /metrics, in Prometheus's text format.
#pragma once

#include "runtime/batching/Metrics.h"
#include "runtime/server/MemoryBudget.h"

#include <array>
#include <chrono>
#include <map>
#include <mutex>

namespace ingot::server {

/// What the server counts itself. Threads may share it.
class Statistics {
public:
  void recordError(HttpStatus status);
  void recordFirstToken(std::chrono::duration<double> wait);
  void recordEmbedding(int64_t tokens);

  std::string describe() const;

private:
  static constexpr std::array waitBounds = {0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                            1.0,  2.5,   5.0,  10.0, 30.0, 120.0};

  mutable std::mutex mutex;
  std::map<HttpStatus, int64_t> errors;
  /// The last counts the waits beyond every bound.
  std::array<int64_t, waitBounds.size() + 1> waits{};
  double waitSeconds = 0;
  int64_t embeddedTokens = 0;
};

std::string describe(const MemoryBudget &budget);
std::string describe(const batching::Metrics &metrics);

} // namespace ingot::server
