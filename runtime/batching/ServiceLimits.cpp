#include "runtime/batching/ServiceLimits.h"

#include "artifact/Batch.h"
#include "runtime/sampling/ModelSampling.h"

namespace ingot::batching {
namespace {

/// The sampler's grid has a row for each, after padding to a power of two.
constexpr int64_t maxSequences = 32768;
/// The host keeps a record of each cached page, which bounds the use of a larger pool.
constexpr int64_t mostPoolTokens = int64_t{1} << 24;
/// Pools that shrink to fit still hold a sequence this long.
constexpr int64_t leastSequenceTokens = 256;
/// For the rows of logits that score a prompt.
constexpr int64_t scoreBytes = int64_t{64} << 20;
constexpr int64_t leastSnapshots = 4;

bool mayForbidCuts(const schema::DecoderT &decoder) {
  return decoder.has_spans || std::ranges::any_of(decoder.cut_rules, [](const auto &rule) {
           return !rule->outside_spans;
         });
}

void sizeSteps(ServiceLimits &limits, const ServiceOptions &options) {
  const schema::DecoderT &decoder = *limits.decoder;
  int64_t context = decoder.context_length;
  int64_t stepTokens = std::min({options.stepTokens, maxStepTokens, options.sequences * context});
  int64_t uncutTokens = mayForbidCuts(decoder) ? options.uncutTokens : 1;
  limits.chunkTokens =
      std::min({std::max({stepTokens, uncutTokens, limits.cutAlignment}), maxStepTokens, context});
  int64_t scoredRows = scoreBytes / (decoder.logit_count * int64_t{sizeof(float)});

  limits.scheduler.sequences = options.sequences;
  limits.scheduler.stepTokens = stepTokens;
  limits.scheduler.scoredTokens =
      std::min(std::max(scoredRows, recurrentBlockTokens), limits.chunkTokens);
  limits.capacity = {
      .tokens = std::max(stepTokens, limits.chunkTokens) + options.sequences,
      .sequences = options.sequences,
      .outputs = limits.scheduler.scoredTokens + options.sequences,
      .snapshots = decoder.state_bytes != 0 ? std::max(options.sequences, leastSnapshots) : 0};
}

void sizePools(ServiceLimits &limits, const ServiceOptions &options) {
  const schema::DecoderT &decoder = *limits.decoder;
  std::vector<int64_t> decoding = pagesNeeded(decoder, decoder.context_length, 1);
  std::vector<int64_t> reading = pagesNeeded(decoder, decoder.context_length, limits.chunkTokens);
  // A whole context for every slot, and a quarter as many again for the prefix cache.
  int64_t contexts = options.sequences + (options.sequences + 3) / 4;
  for (size_t index = 0; index < decoder.cache_groups.size(); ++index) {
    const schema::CacheGroupT &group = *decoder.cache_groups[index];
    auto pagesFor = [&](int64_t tokens) {
      return batch::pagesPerSequence(tokens, group.page_tokens);
    };
    int64_t pages = options.poolTokens ? pagesFor(std::min(*options.poolTokens, int64_t{1} << 60))
                                       : std::min(contexts * pagesFor(decoder.context_length),
                                                  pagesFor(mostPoolTokens));
    // Every slot's window, as much again for the prefix cache, and one prompt's chunk.
    if (group.keep_last)
      pages = std::min(pages, 2 * options.sequences * decoding[index] + reading[index]);
    limits.capacity.poolPages.push_back(pages);
  }
  if (!options.poolTokens)
    limits.capacity.leastPoolPages =
        pagesNeeded(decoder, std::min<int64_t>(leastSequenceTokens, decoder.context_length),
                    limits.chunkTokens);
}

/// The tokens before a step's own whose windows stay in the pools.
int64_t heldTokens(const Speculation &speculation) {
  return speculation.followsLate() ? mostUnfollowed : 0;
}

/// A window needs more pages for those and for a draft. Any other pool already has a reply's.
void widenWindows(ServiceLimits &limits) {
  const schema::DecoderT &decoder = *limits.decoder;
  Capacity &capacity = limits.capacity;
  int64_t tokens = heldTokens(limits.speculation) + limits.speculation.mostTokens;
  for (size_t index = 0; index < decoder.cache_groups.size(); ++index) {
    const schema::CacheGroupT &group = *decoder.cache_groups[index];
    if (!group.keep_last || *group.keep_last >= decoder.context_length)
      continue;
    int64_t pages = batch::pagesPerSequence(tokens, group.page_tokens);
    capacity.poolPages[index] += capacity.sequences * pages;
    capacity.leastPoolPages[index] += pages;
  }
}

} // namespace

Status checkOptions(const ServiceOptions &options) {
  if (options.sequences < 1 || options.sequences > maxSequences)
    return fail("-np is {}; expected 1 to {}", options.sequences, maxSequences);
  if (options.stepTokens < 1)
    return fail("-ub is {}; expected 1 or more", options.stepTokens);
  if (options.poolTokens && *options.poolTokens < 1)
    return fail("--kv-tokens is {}; expected 1 or more", *options.poolTokens);
  if (options.queueLimit < 0)
    return fail("the queue's limit is {}; expected 0 or more", options.queueLimit);
  return {};
}

Result<ServiceLimits> ServiceLimits::plan(const DecoderProgram &program,
                                          const ServiceOptions &options) {
  INGOT_TRY(checkOptions(options));
  const schema::DecoderT &decoder = *program.decoder;
  for (const auto &group : decoder.cache_groups)
    if (group->page_tokens != decoder.cache_groups.front()->page_tokens)
      return fail("the model's cache groups have pages of different lengths");

  ServiceLimits limits{.decoder = &decoder,
                       .choices = program.choices(),
                       .suppression = suppressionOf(*program.header)};
  if (decoder.state_bytes != 0 && options.deterministic)
    limits.cutAlignment = recurrentBlockTokens;
  limits.scheduler = {.pageOrder = options.pageOrder, .deterministic = options.deterministic};
  if (const std::optional<Capacity> &capacity = options.soleCapacity) {
    limits.capacity = *capacity;
    limits.chunkTokens = capacity->tokens;
    limits.scheduler.stepTokens = std::min(options.stepTokens, capacity->tokens);
    limits.scheduler.scoredTokens = capacity->outputs;
  } else {
    sizeSteps(limits, options);
    sizePools(limits, options);
  }
  INGOT_ASSIGN(limits.speculation, Speculation::choose(program, options.speculation));
  limits.speculation.widen(limits.capacity);
  limits.scheduler.followsLate = limits.speculation.followsLate();
  // Pools that may not shrink have the size that the user named.
  if (!limits.capacity.leastPoolPages.empty())
    widenWindows(limits);
  return limits;
}

void ServiceLimits::setPools(std::span<const int64_t> poolPages) {
  scheduler.poolPages.assign(poolPages.begin(), poolPages.end());
  scheduler.snapshots = snapshotsBeside(*decoder, capacity, scheduler.poolPages);
  int64_t context = decoder->context_length;
  auto tokensHeld = [&](int64_t stepTokens) {
    int64_t tokens = context;
    std::vector<int64_t> needed =
        pagesNeeded(*decoder, context, stepTokens + heldTokens(speculation));
    for (size_t group = 0; group < needed.size(); ++group)
      if (poolPages[group] < needed[group])
        tokens = std::min(tokens, poolPages[group] * decoder->cache_groups[group]->page_tokens);
    return tokens;
  };
  longestSequence = tokensHeld(chunkTokens);
  longestInKeptSlot = std::min(tokensHeld(1) + 1, context);
}

} // namespace ingot::batching
