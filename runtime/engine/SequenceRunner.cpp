#include "runtime/engine/SequenceRunner.h"

#include "support/Progress.h"

#include <cassert>
#include <utility>

namespace ingot {

static constexpr int32_t slot = 0;

SequenceRunner::SequenceRunner(Engine &engine, PageOrder order)
    : engine(&engine), cache(*engine.program().decoder, engine.poolPages(), /*slots=*/1, order) {}

bool SequenceRunner::reserve(int64_t tokens) {
  if (cache.length(slot) == length())
    return cache.extend(slot, tokens);
  assert(cache.length(slot) == length() + tokens && "another step's pages were reserved");
  return true;
}

Result<StepResult> SequenceRunner::step(std::span<const uint32_t> tokens,
                                        std::span<const Span> spans, int64_t logitRows,
                                        const StepOptions &options, const Sampler *sampler) {
  if (!reserve(std::ssize(tokens)))
    return fail("the KV cache has no room for {} tokens; raise --kv-tokens, or free some memory",
                length() + std::ssize(tokens));
  SequenceStep sequence{slot, length(), tokens, spans, logitRows, sampler};
  Result<StepResult> result = engine->step({&sequence, 1}, cache.takeEdits(), options);
  if (result) {
    history.push_back({length(), {spans.begin(), spans.end()}, options.kernels});
    cached.insert(cached.end(), tokens.begin(), tokens.end());
  } else if (engine->lostCache()) {
    INGOT_TRY(recompute());
    return step(tokens, spans, logitRows, options, sampler);
  } else {
    rewind(length());
  }
  return result;
}

Status SequenceRunner::recompute() {
  std::vector<uint32_t> tokens = std::exchange(cached, {});
  std::vector<PastStep> steps = std::exchange(history, {});
  cache.clear(slot);
  Progress progress("computing the cache again", tokens.size());
  for (auto past = steps.begin(); past != steps.end(); ++past) {
    int64_t end = past + 1 == steps.end() ? std::ssize(tokens) : past[1].position;
    auto part = std::span(tokens).subspan(past->position, end - past->position);
    INGOT_TRY(step(part, past->spans, 0, {.kernels = past->kernels}));
    progress.advance(part.size());
  }
  return engine->discardCounts();
}

void SequenceRunner::rewind(int64_t length) {
  if (!cache.truncate(slot, length))
    cache.clear(slot);
  cached.resize(cache.length(slot));
  while (!history.empty() && history.back().position >= std::ssize(cached))
    history.pop_back();
}

} // namespace ingot
