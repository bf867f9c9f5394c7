// Turns a service's options into the sizes of its engine, and those into what a request may ask.
#pragma once

#include "runtime/batching/ServiceOptions.h"
#include "runtime/memory/MemoryPlan.h"
#include "runtime/sampling/Sampler.h"
#include "runtime/scheduler/Scheduler.h"
#include "runtime/speculation/Speculation.h"

namespace ingot::batching {

/// Fails, naming the option, unless all are in range.
Status checkOptions(const ServiceOptions &options);

struct ServiceLimits {
  /// The pools are as large as is any use; loading shrinks them to what fits.
  static Result<ServiceLimits> plan(const DecoderProgram &program, const ServiceOptions &options);
  /// Takes note of the pools that the engine got.
  void setPools(std::span<const int64_t> poolPages);

  const schema::DecoderT *decoder = nullptr;
  int64_t choices = 0;
  Suppression suppression;
  Speculation speculation;
  Capacity capacity;
  SchedulerLimits scheduler;
  /// The most tokens of one sequence in a step.
  int64_t chunkTokens = 0;
  /// A prompt is cut only at multiples of this.
  int64_t cutAlignment = 1;
  /// The most tokens that a sequence can reach when it has the pools to itself.
  int64_t longestSequence = 0;
  /// The same for the reply of one that keeps its slot. That is only ever read a token at a time,
  /// for which a window needs fewer pages, and its last token is not read at all.
  int64_t longestInKeptSlot = 0;
};

} // namespace ingot::batching
