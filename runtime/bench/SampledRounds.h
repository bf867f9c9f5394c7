// Runs a benchmark's rounds, whose tokens must be the model's own for a draft to be right.
#pragma once

#include "runtime/engine/Engine.h"
#include "runtime/kv_cache/KvCache.h"
#include "runtime/sampling/Sampler.h"

namespace ingot {

class SampledRounds {
public:
  /// Each slot's text ends in the one token that `cache` has no place for yet.
  SampledRounds(Engine &engine, KvCache &cache, std::vector<std::vector<uint32_t>> texts);

  /// The drafts are the drafter's if one is loaded, and else looked up.
  Result<StepResult> run(int64_t drafts, StepOptions options);

  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;

private:
  Engine &engine;
  KvCache &cache;
  std::vector<std::vector<uint32_t>> texts;
  std::vector<Sampler> samplers;
};

} // namespace ingot
