// The limits within which requests are served.
#pragma once

#include "runtime/decoder/Capacity.h"
#include "runtime/kv_cache/PagePool.h"
#include "runtime/speculation/SpeculationOptions.h"
#include "support/Result.h"

#include <functional>

namespace ingot::batching {

struct StepReport;

struct ServiceOptions {
  /// The most sequences in a step (-np).
  int64_t sequences = 16;
  /// The most prompt tokens in a step (-ub). A span that is longer makes its step grow.
  int64_t stepTokens = 512;
  /// The longest run of tokens that a mask may forbid to cut, if that is more than `stepTokens`.
  int64_t uncutTokens = 2048;
  /// The tokens that each pool holds (--kv-tokens). By default, a context for each sequence and
  /// some for the prefix cache, or less if memory is short.
  std::optional<int64_t> poolTokens;
  /// The most requests that may be unfinished beyond `sequences`.
  int64_t queueLimit = 1024;
  /// Makes a request's logits independent of all other requests, bit for bit.
  bool deterministic = false;
  bool useGraph = true;
  /// Queues a decode step before the tokens of the one before are read.
  bool queuesAhead = true;
  SpeculationOptions speculation;
  PageOrder pageOrder = PageOrder::Ascending;
  /// For a caller that knows its requests: they run one at a time, in just this memory. It takes
  /// the place of `sequences`, `uncutTokens` and `poolTokens`.
  std::optional<Capacity> soleCapacity;
  /// Called on the device's thread after each step, before its tokens are handed out. A step that
  /// every request has left is not reported, and a drafter's step apart from the model's is.
  std::function<void(const StepReport &)> onStep;
  /// Called once, with the cause, if the device fails. It must not call the service.
  std::function<void(const Error &)> onFault;
};

} // namespace ingot::batching
