#include "runtime/memory/MemoryPlan.h"

#include "artifact/Batch.h"
#include "artifact/Rounds.h"
#include "artifact/Sampling.h"
#include "runtime/decoder/StepLayout.h"
#include "runtime/feed/FeedArguments.h"
#include "runtime/kv_cache/PagePool.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ingot {

using exec::Dimensions;
using exec::maxBufferBytes;

static uint64_t sum(const std::vector<uint64_t> &sizes) {
  return std::reduce(sizes.begin(), sizes.end());
}

uint64_t MemoryPlan::cacheBytes() const { return sum(pools) + sum(pageTables) + allStates(); }
uint64_t MemoryPlan::workingBytes() const {
  return scratch + arrivals + tokenRows + sequenceStarts + outputRows + imageRows + logits + draws +
         adjustments + extras + masks + picks + scores + samplerScratch + taps + log + kept +
         endTokens + followerLog;
}

/// The largest shape, once a step is padded to its graph's batch.
static StepShape largestShape(const Capacity &capacity) {
  auto bucket = [&](int64_t rows) { return bucketOf(std::min(rows, capacity.sequences)); };
  return {.tokens = std::max(capacity.tokens, bucket(capacity.tokens)),
          .sequences = capacity.sequences + bucket(capacity.tokens) / 2,
          .outputs = std::max(capacity.outputs, bucket(capacity.outputs)),
          .sequenceTokens = capacity.tokens};
}

static int64_t mostDecodedRows(const CacheShape &cache) {
  return std::max(bucketOf(cache.slots), cache.roundTokens);
}

static Result<uint64_t> planScratch(const StepEntry &step, const StepShape &largest,
                                    int64_t decodedRows, const CacheShape &cache) {
  // A smaller step can need more, when its kernels split their work further, so try those too.
  constexpr int64_t smallSteps = 256;
  uint64_t scratch = 0;
  for (int64_t count = 1; count <= std::min(largest.tokens, smallSteps); ++count) {
    int64_t tokens = count == smallSteps ? largest.tokens : count;
    StepShape shape = {tokens, largest.sequences, std::min(largest.outputs, tokens), tokens};
    StepShape decoding = shape;
    decoding.tokens = std::min(tokens, decodedRows);
    for (const auto &variant : step->variants) {
      Dimensions dimensions =
          step.dimensions(step.acceptsPadding(*variant) ? decoding : shape, cache);
      for (const auto &limit : variant->limits)
        dimensions[limit->dimension] = std::min(dimensions[limit->dimension], limit->maximum);
      INGOT_ASSIGN(uint64_t bytes, exec::scratchBytes(*step, *variant, dimensions));
      scratch = std::max(scratch, bytes);
    }
  }
  return scratch;
}

static Result<uint64_t> planHandover(const DecoderProgram &program, schema::Transfer direction,
                                     const Dimensions &largest) {
  uint64_t most = 0;
  for (const auto &variant : program.model->variants) {
    uint64_t total = 0;
    for (const auto &launch : variant->launches) {
      if (launch->transfer != direction)
        continue;
      INGOT_ASSIGN(uint64_t bytes,
                   exec::evaluateBytes("handover", launch->transfer_bytes.get(), largest));
      total = std::min(total + bytes, maxBufferBytes);
    }
    most = std::max(most, total);
  }
  return most;
}

static Status planCache(const DecoderProgram &program, MemoryPlan &plan) {
  const schema::DecoderT &decoder = *program.decoder;
  const CacheShape &cache = plan.cache;
  if (cache.poolPages.size() != decoder.cache_groups.size())
    return fail("{} pools were sized, and the model has {} cache groups", cache.poolPages.size(),
                decoder.cache_groups.size());
  for (size_t index = 0; index < cache.poolPages.size(); ++index) {
    const schema::CacheGroupT &group = *decoder.cache_groups[index];
    int64_t pages = cache.poolPages[index];
    int64_t mostPages = std::min<int64_t>(
        maxPoolPages,
        maxBufferBytes / std::max(group.page_bytes, program.pageBytesWithDrafter[index]));
    if (pages < 1 || pages > mostPages)
      return fail("a pool holds 1 to {} pages, not {}; check --kv-tokens", mostPages, pages);
    plan.pools.push_back(pages * program.pageBytesWithDrafter[index]);
    plan.pageTables.push_back(cache.slots * sizeof(Page) *
                              batch::pagesPerSequence(decoder.context_length, group.page_tokens));
  }
  plan.states = cache.states * program.stateBytes;
  plan.followerStates = cache.states * program.drafterStateBytes;
  plan.drafterStates = cache.slots * program.drafterStateBytes;
  plan.remembered = cache.states * program.rememberedBytes;
  return {};
}

static Status planStep(const DecoderProgram &program, const StepShape &largest, MemoryPlan &plan) {
  const schema::EntryPointT &model = *program.model;
  Dimensions dimensions = program.model.dimensions(largest, plan.cache);
  auto input = [&](std::string_view name) {
    return exec::bufferBytes(model.inputs, name, dimensions);
  };
  INGOT_ASSIGN(plan.arrivals, input(batch::arrivals));
  INGOT_ASSIGN(plan.tokenRows, input(batch::tokenRows));
  INGOT_ASSIGN(plan.sequenceStarts, input(batch::sequenceStarts));
  INGOT_ASSIGN(plan.outputRows, input(batch::outputRows));
  INGOT_ASSIGN(plan.imageRows, input(batch::imageRows));
  INGOT_ASSIGN(plan.taps, input(rounds::taps));
  INGOT_ASSIGN(plan.log, input(rounds::log));
  INGOT_ASSIGN(plan.logits, exec::bufferBytes(model.outputs, batch::logits, dimensions));
  if (plan.tokenRows < largest.tokens * sizeof(batch::TokenRow) ||
      plan.sequenceStarts < (largest.sequences + 1) * sizeof(int32_t) ||
      plan.outputRows < largest.outputs * sizeof(int32_t) ||
      (program.hasLogits() &&
       plan.logits < largest.outputs * sizeof(float) * program.decoder->logit_count))
    return fail("the decoder's inputs or logits are too small for a step of {} tokens",
                largest.tokens);
  const auto &encoder = program.header->image_encoder;
  uint64_t imageRows = encoder ? largest.tokens * sizeof(float) * encoder->width : 0;
  if (plan.imageRows != 0 && plan.imageRows != imageRows)
    return fail("the decoder takes {} bytes of image rows for {} tokens, and is given {}",
                plan.imageRows, largest.tokens, imageRows);
  // A GPU that only computes the rows, or only takes part in spreading them, holds them too.
  if (program.imageEncoder || program.decoder->split == schema::Split::Tensor)
    plan.imageRows = imageRows;
  INGOT_ASSIGN(plan.scratch,
               planScratch(program.model, largest, mostDecodedRows(plan.cache), plan.cache));
  INGOT_ASSIGN(plan.received, planHandover(program, schema::Transfer::Receive, dimensions));
  INGOT_ASSIGN(plan.sent, planHandover(program, schema::Transfer::Send, dimensions));
  return {};
}

static Status planSampler(const DecoderProgram &program, int64_t draws, MemoryPlan &plan) {
  const StepEntry &sampler = program.sampler;
  Dimensions dimensions = sampler.dimensions({.draws = draws}, plan.cache);
  INGOT_ASSIGN(plan.draws, exec::bufferBytes(sampler->inputs, sampling::drawList, dimensions));
  INGOT_ASSIGN(plan.adjustments,
               exec::bufferBytes(sampler->inputs, sampling::adjustments, dimensions));
  INGOT_ASSIGN(plan.picks, exec::bufferBytes(sampler->outputs, sampling::picks, dimensions));
  INGOT_ASSIGN(plan.extras, exec::bufferBytes(sampler->inputs, sampling::extras, dimensions));
  INGOT_ASSIGN(plan.masks, exec::bufferBytes(sampler->inputs, sampling::masks, dimensions));
  INGOT_ASSIGN(plan.scores, exec::bufferBytes(sampler->outputs, sampling::scores, dimensions));
  INGOT_ASSIGN(plan.samplerScratch,
               exec::scratchBytes(*sampler, exec::firstFitting(*sampler, dimensions), dimensions));
  uint64_t maskWords = (program.choices() + sampling::maskWordBits - 1) / sampling::maskWordBits;
  bool lacksExtras = plan.extras < draws * sizeof(sampling::Extras) ||
                     plan.masks < draws * maskWords * sizeof(uint32_t) ||
                     plan.scores < draws * sizeof(sampling::TokenScores);
  if (plan.draws < draws * sizeof(sampling::Draw) || plan.picks < draws * sizeof(sampling::Pick) ||
      (plan.extras != 0 && lacksExtras))
    return fail("the sampler's buffers are too small for {} draws", draws);
  plan.adjustmentsPerDraw = plan.adjustments / sizeof(sampling::Adjustment) / draws;
  return {};
}

/// The drafter's steps run between the model's, so they share its buffers.
static Status planDrafter(const DecoderProgram &program, const StepShape &largest,
                          MemoryPlan &plan) {
  const CacheShape &cache = plan.cache;
  int64_t rows = cache.roundTokens;
  auto raise = [](uint64_t &planned, Result<uint64_t> bytes) -> Status {
    INGOT_TRY(bytes);
    planned = std::max(planned, *bytes);
    return {};
  };
  auto planEntry = [&](const StepEntry &step, const StepShape &shape) -> Status {
    Dimensions dimensions = step.dimensions(shape, cache);
    INGOT_TRY(raise(plan.scratch, planScratch(step, shape, mostDecodedRows(cache), cache)));
    INGOT_TRY(raise(plan.arrivals, exec::bufferBytes(step->inputs, batch::arrivals, dimensions)));
    INGOT_TRY(raise(plan.followerLog, exec::bufferBytes(step->inputs, rounds::log, dimensions)));
    return raise(plan.logits, exec::bufferBytes(step->outputs, batch::logits, dimensions));
  };
  INGOT_TRY(planEntry(program.follower, largest));
  INGOT_TRY(planEntry(program.drafter, {rows, std::min(rows, cache.slots), rows, rows}));
  if (plan.logits < rows * sizeof(float) * program.decoder->drafter->logit_count)
    return fail("the drafter's logits are too small for {} rows", rows);
  const StepEntry &sampler = program.draftSampler;
  Dimensions dimensions = sampler.dimensions({.draws = rows}, cache);
  INGOT_TRY(
      raise(plan.samplerScratch,
            exec::scratchBytes(*sampler, exec::firstFitting(*sampler, dimensions), dimensions)));
  // Each of its rows has a draw.
  plan.draws += rows * sizeof(sampling::Draw);
  plan.extras += rows * sizeof(sampling::Extras);
  plan.picks += rows * sizeof(sampling::Pick);
  return {};
}

static Status planImageEncoder(const DecoderProgram &program, MemoryPlan &plan) {
  const schema::ImageEncoderT &description = *program.header->image_encoder;
  const schema::EntryPointT &encoder = *program.imageEncoder;
  const Dimensions &dimensions = program.imageDimensions;
  plan.imageWeights = exec::weightBytes(*program.header, program.entryPoints()) - plan.weights;
  INGOT_ASSIGN(plan.pixels, exec::bufferBytes(encoder.inputs, encoder.inputs[0]->name, dimensions));
  INGOT_ASSIGN(plan.encodedImage,
               exec::bufferBytes(encoder.outputs, encoder.outputs[0]->name, dimensions));
  INGOT_ASSIGN(plan.imageScratch,
               exec::scratchBytes(encoder, exec::firstFitting(encoder, dimensions), dimensions));
  if (plan.pixels != uint64_t{3} * description.size * description.size ||
      plan.encodedImage != sizeof(float) * description.tokens * description.width)
    return fail("the image encoder turns {0} bytes into {1}, not {2} x {2} pixels into {3} rows of "
                "{4} floats",
                plan.pixels, plan.encodedImage, description.size, description.tokens,
                description.width);
  return {};
}

Result<MemoryPlan> planMemory(const DecoderProgram &whole, const Capacity &capacity) {
  DecoderProgram program = whole.within(capacity);
  exec::EntryPoints ofModel = program.entryPoints();
  std::erase(ofModel, program.imageEncoder);
  MemoryPlan plan{.cache = {.slots = capacity.sequences,
                            .states = capacity.sequences + capacity.snapshots,
                            .roundTokens = capacity.roundTokens,
                            .poolPages = capacity.poolPages},
                  .weights = exec::weightBytes(*program.header, ofModel)};
  INGOT_TRY(planCache(program, plan));
  INGOT_TRY(planStep(program, largestShape(capacity), plan));
  if (program.sampler)
    INGOT_TRY(planSampler(
        program,
        std::max<int64_t>(std::bit_ceil<uint64_t>(capacity.sequences), capacity.roundTokens),
        plan));
  if (capacity.roundTokens > 0) {
    // Every GPU is sent the drafter's rows, and gives a part of what is gathered.
    plan.tokenRows += capacity.roundTokens * sizeof(batch::TokenRow);
    plan.kept = countRanks(*program.header) * capacity.sequences * sizeof(int32_t);
    plan.endTokens = feed::maxEndTokens * sizeof(uint32_t);
  }
  if (program.drafter)
    INGOT_TRY(planDrafter(program, largestShape(capacity), plan));
  if (program.imageEncoder)
    INGOT_TRY(planImageEncoder(program, plan));
  return plan;
}

int64_t snapshotsBeside(const schema::DecoderT &decoder, const Capacity &capacity,
                        const std::vector<int64_t> &poolPages) {
  if (poolPages == capacity.poolPages || decoder.state_bytes == 0)
    return capacity.snapshots;
  // The sizes are the whole model's, so that every GPU of a split has at least the count that goes
  // with the pages common to all.
  uint64_t poolBytes = 0;
  for (size_t group = 0; group < poolPages.size(); ++group)
    poolBytes += poolPages[group] * decoder.cache_groups[group]->page_bytes;
  // One where a prompt ends, and one where it parts from another.
  constexpr int64_t least = 2;
  return std::min(capacity.snapshots,
                  std::max<int64_t>(poolBytes / 4 / decoder.state_bytes, least));
}

/// Every pool is cut to the same number of tokens, which leaves a small windowed pool whole.
static Result<MemoryPlan> planForTokens(const DecoderProgram &program, const Capacity &capacity,
                                        int64_t tokens) {
  Capacity smaller = capacity;
  for (size_t group = 0; group < capacity.leastPoolPages.size(); ++group) {
    int64_t pages = tokens / program.decoder->cache_groups[group]->page_tokens;
    pages = std::max(pages, capacity.leastPoolPages[group]);
    smaller.poolPages[group] = std::min(pages, capacity.poolPages[group]);
  }
  smaller.snapshots = snapshotsBeside(*program.decoder, capacity, smaller.poolPages);
  return planMemory(program, smaller);
}

Result<MemoryPlan> planMemoryWithin(const DecoderProgram &program, const Capacity &capacity,
                                    uint64_t budgetBytes) {
  INGOT_ASSIGN(MemoryPlan plan, planMemory(program, capacity));
  if (plan.totalBytes() <= budgetBytes || capacity.leastPoolPages.empty())
    return plan;

  int64_t tokens = 0;
  for (int64_t stride = int64_t{1} << 40; stride > 0; stride /= 2) {
    INGOT_ASSIGN(plan, planForTokens(program, capacity, tokens + stride));
    if (plan.totalBytes() <= budgetBytes)
      tokens += stride;
  }
  return planForTokens(program, capacity, tokens);
}

Result<uint64_t> planBudget(const DecoderProgram &program, const Capacity &capacity,
                            const driver::DeviceInfo &device, uint64_t freeBytes,
                            std::optional<uint64_t> hostBytes) {
  INGOT_ASSIGN(MemoryPlan least, planForTokens(program, capacity, 0));
  auto halfOfSpare = [&](uint64_t bytes) {
    return (bytes - std::min(bytes, least.totalBytes())) / 2;
  };
  // For its rounding, and for graphs.
  uint64_t forDriver = std::min(freeBytes / 16, uint64_t{512} << 20);
  // An integrated GPU's free memory is already without the desktop's share. A model that barely
  // fits its card goes halves with the desktop, or its cache would be too small to be of use.
  uint64_t forDesktop =
      device.integrated
          ? 0
          : std::min({device.memoryBytes / 8, uint64_t{4} << 30, halfOfSpare(freeBytes)});
  uint64_t budget = freeBytes - std::max(forDriver, forDesktop);
  return hostBytes ? std::min(budget, least.totalBytes() + halfOfSpare(*hostBytes)) : budget;
}

} // namespace ingot
