#include "runtime/bench/SampledRounds.h"

#include "runtime/speculation/Lookup.h"

namespace ingot {

SampledRounds::SampledRounds(Engine &engine, KvCache &cache,
                             std::vector<std::vector<uint32_t>> given)
    : engine(engine), cache(cache), texts(std::move(given)) {
  // Greedy text soon repeats itself, which would flatter any drafter.
  for (size_t slot = 0; slot < texts.size(); ++slot)
    samplers.emplace_back(SamplingOptions(), /*seed=*/slot);
}

Result<StepResult> SampledRounds::run(int64_t drafts, StepOptions options) {
  std::vector<std::vector<uint32_t>> rows(texts.size());
  std::vector<SequenceStep> parts;
  for (int32_t slot = 0; slot < std::ssize(texts); ++slot) {
    rows[slot].push_back(texts[slot].back());
    if (!engine.capacity().hasDrafter)
      lookUpDraft(texts[slot], drafts, rows[slot]);
    rows[slot].resize(1 + drafts);
    parts.push_back({.slot = slot,
                     .position = cache.length(slot),
                     .tokens = rows[slot],
                     .logitRows = 1 + drafts,
                     .sampler = &samplers[slot],
                     .drafts = drafts,
                     .judgedDrafts = drafts});
    if (!cache.extend(slot, 1 + drafts))
      return fail("the KV cache has no room for a round");
  }
  options.stages = {.drafts = true, .follows = true, .accepts = true};
  INGOT_ASSIGN(StepResult result, engine.step(parts, cache.takeEdits(), options));
  for (const SequenceStep &part : parts) {
    int32_t kept = result.kept[part.slot];
    for (const sampling::Pick &pick : result.picks.subspan(part.slot * (1 + drafts), kept)) {
      // Random weights may overflow.
      bool isToken = pick.token >= 0 && pick.token < engine.program().choices();
      texts[part.slot].push_back(isToken ? pick.token : 0);
      samplers[part.slot].accept(texts[part.slot].back());
    }
    cache.retract(part.slot, part.position + kept);
    draftTokens += drafts;
    acceptedTokens += kept - 1;
  }
  return result;
}

} // namespace ingot
