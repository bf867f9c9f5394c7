#include "runtime/engine/Engine.h"

#include "runtime/sampling/Sampler.h"
#include "support/Progress.h"

#include <cassert>
#include <cmath>
#include <ranges>

namespace ingot {

/// A batch too large for the decode variants cannot be padded, so each size needs a graph of its
/// own. Recording one costs as much as several steps: only a size that lasts gets one.
static constexpr int64_t stepsBeforeExactGraph = 4;
static constexpr size_t maxGraphs = 256;
/// Batches up to this size have few shapes and short steps, so they get a graph past that number.
static constexpr int64_t mostTokensOfAnyGraph = 64;

Result<Engine> Engine::load(artifact::Reader &artifact, const Placement &placement,
                            const Capacity &capacity, WeightData weights) {
  const schema::HeaderT &header = artifact.header();
  Engine engine;
  engine.limits = capacity;
  INGOT_ASSIGN(engine.team, Team::connect(header, placement));
  for (const auto &rank : engine.ranks())
    engine.programs.push_back(rank->program());
  for (size_t rank = engine.ranks().size(); rank < countRanks(header); ++rank) {
    for (size_t target = 0; target < header.targets.size(); ++target) {
      INGOT_ASSIGN(engine.programs.emplace_back(), DecoderProgram::find(header, target, rank));
    }
  }
  INGOT_TRY(engine.team->load(artifact, capacity, weights));
  return engine;
}

const schema::VariantT &Engine::variantFor(const DecoderProgram &program,
                                           const StepShape &shape) const {
  return program.selectVariant(program.model.dimensions(shape, memory().plan.cache),
                               layout.kernels);
}

StepShape Engine::padToBucket(const StepShape &shape) const {
  StepShape padded = shape;
  padded.tokens = bucketOf(shape.tokens);
  padded.sequences += padded.tokens - shape.tokens;
  padded.outputs = shape.outputs == 0 ? 0 : bucketOf(shape.outputs);
  // A row of padding has no keys.
  padded.uneven |= isUneven(shape.keyPages / shape.tokens, shape.keyPages / padded.tokens);
  if (padded == shape)
    return shape;
  bool mayPad = std::ranges::all_of(programs, [&](const DecoderProgram &program) {
    const schema::VariantT &variant = variantFor(program, shape);
    return program.acceptsPadding(variant) && &variantFor(program, padded) == &variant;
  });
  return mayPad ? padded : shape;
}

bool Engine::chooseGraph(const StepShape &shape, const StepOptions &options) {
  layout.kernels = options.kernels;
  std::pair exact(shape, options.kernels);
  // The check of a replay knows only what the host has sent, which image rows are not.
  if (options.useGraph && !distrustsGraphs && shape.sequenceTokens == 1 && layout.imageRows == 0) {
    std::pair key(padToBucket(shape), options.kernels);
    bool lasts = plainStep == exact && plainSteps >= stepsBeforeExactGraph;
    bool isDecode = variantFor(program(), shape).phase == "decode";
    if (graphs.contains(key) || (isDecode && shape.tokens <= mostTokensOfAnyGraph) ||
        ((isDecode || lasts) && graphs.size() < maxGraphs)) {
      graphs.insert(key);
      layout.shape = key.first;
      return true;
    }
  }
  plainSteps = std::exchange(plainStep, exact) == exact ? plainSteps + 1 : 1;
  layout.shape = shape;
  return false;
}

int64_t countNonFinite(std::span<const float> logits) {
  // Counting has no early exit, so it is vectorized.
  return std::ranges::count_if(logits, [](float logit) { return !std::isfinite(logit); });
}

Status checkFinite(const schema::DecoderT &decoder, int64_t position, int64_t nonFinite) {
  if (nonFinite == 0)
    return {};
  return fail("the logits at position {} are not finite: {} of {} are NaN or infinite; if "
              "the model overflows f16, compile it with --activations bf16 -ctk bf16 -ctv bf16",
              position, nonFinite, decoder.logit_count);
}

static Status checkAllFinite(const schema::DecoderT &decoder,
                             std::span<const SequenceStep> sequences, const StepResult &result) {
  std::span<const float> logits = result.logits;
  auto pick = result.picks.begin();
  for (const SequenceStep &sequence : sequences) {
    int64_t end = sequence.end();
    if (sequence.sampler) {
      INGOT_TRY(checkFinite(decoder, end - 1, (pick++)->nonFinite));
      continue;
    }
    for (int64_t position = end - sequence.logitRows; position < end; ++position) {
      INGOT_TRY(checkFinite(decoder, position, countNonFinite(logits.first(decoder.logit_count))));
      logits = logits.subspan(decoder.logit_count);
    }
  }
  return {};
}

bool Engine::canDraw(const Sampler &sampler) const {
  const RankEngine &rank = team->rankWithResults();
  return rank.program().sampler &&
         std::ssize(sampler.adjustments()) <= rank.memory().plan.adjustmentsPerDraw;
}

int64_t Engine::invariantDecodeSequences() const {
  return std::ranges::min(programs |
                          std::views::transform(&DecoderProgram::invariantDecodeSequences));
}

void Engine::copyStates(std::span<const StateCopy> copies) {
  layout.copies.insert(layout.copies.end(), copies.begin(), copies.end());
}

Status Engine::discardCounts() {
  for (const auto &rank : ranks())
    if (rank->device().info().simulated)
      INGOT_TRY(rank->device().takeCounters());
  return {};
}

Status Engine::checkReplay() {
  if (std::ranges::none_of(ranks(), &RankEngine::replayWasStale))
    return {};
  for (; !underWay.empty(); underWay.pop_front())
    INGOT_TRY(team->wait());
  INGOT_TRY(discardCounts());
  hasLostCache = distrustsGraphs = true;
  Progress::warn("the GPU's driver replayed a graph on stale inputs, as ROCm 7.2 can. Its result "
                 "was dropped; ingot computes the cache again and goes on without graphs");
  return fail("a graph was replayed on stale inputs");
}

Status Engine::readResults(StepResult &result) const {
  const DeviceMemory &buffers = team->rankWithResults().memory();
  size_t hostRows = 0;
  for (const ResultLayout::Range &range : results.hostLogits)
    hostRows += range.count;
  result.prepared = &ranks().front()->latestStep();
  result.logits = buffers.logits.hostAs<float>().first(hostRows * program().decoder->logit_count);
  result.picks = buffers.picks.hostAs<sampling::Pick>().first(results.draws.size());
  result.scores = buffers.scores.hostAs<sampling::TokenScores>();
  auto isToken = [&](int token) { return token >= 0 && token < program().choices(); };
  for (size_t draw = 0; draw < result.picks.size(); ++draw) {
    const sampling::Pick &pick = result.picks[draw];
    if (pick.nonFinite != 0)
      continue;
    if (!isToken(pick.token))
      return fail("the device picked token {}, and the vocabulary has {}", pick.token,
                  program().choices());
    if (int count = results.extras[draw].topCount;
        count > 0 && !std::ranges::all_of(std::span(result.scores[draw].topTokens, count), isToken))
      return fail("the device scored a token that is not in the vocabulary");
  }
  return {};
}

void Engine::chooseEndTokens(std::span<const SequenceStep> sequences) {
  layout.endTokens.clear();
  const SequenceStep &first = sequences.front();
  if (sequences.size() == 1 && first.takesPick && first.endTokens.size() <= feed::maxEndTokens &&
      std::ranges::all_of(programs, [&](const DecoderProgram &program) {
        return program.acceptsPadding(variantFor(program, layout.shape));
      }))
    layout.endTokens.assign(first.endTokens.begin(), first.endTokens.end());
}

Status Engine::queue(std::span<const SequenceStep> sequences, std::span<const PageTableEdit> edits,
                     const StepOptions &options) {
  const schema::DecoderT &decoder = *program().decoder;
  assert(underWay.empty() || (underWay.size() == 1 && canQueueAhead()));
  hasLostCache = false;
  // The edits come first, so that a step which is refused does not lose them.
  INGOT_TRY(checkEdits(decoder, limits.sequences, poolPages(), edits));
  layout.edits.insert(layout.edits.end(), edits.begin(), edits.end());
  INGOT_ASSIGN(StepShape shape, measureStep(decoder, limits, sequences));

  if (options.kernels == Kernels::Fastest &&
      std::ranges::any_of(programs, &DecoderProgram::followsKeys))
    measureKeys(sequences, shape);
  findImages(sequences, layout);
  bool suitsGraph = chooseGraph(shape, options);
  layout.asGraph = suitsGraph && !options.observer;
  layOutRows(sequences, layout);
  INGOT_TRY(layOutPicks(sequences, results, limits.sequences, layout));
  chooseEndTokens(sequences);
  INGOT_TRY(team->queue(layout, options.observer));
  layout.edits.clear();
  layout.copies.clear();
  underWay.push_back({.replayedGraph = layout.asGraph, .suitsGraph = suitsGraph});
  return {};
}

Status Engine::queueResults(std::span<const SequenceStep> sequences) {
  assert(std::ranges::all_of(sequences, [&](const SequenceStep &sequence) {
    return !sequence.sampler || (sequence.logitRows == 1 && canDraw(*sequence.sampler));
  }));
  layOutResults(sequences, results);
  return team->queueResults(results);
}

bool Engine::canQueueAhead() const {
  return results.hostLogits.empty() && team->rankWithResults().canTakePicks();
}

Result<StepResult> Engine::collect() {
  assert(!underWay.empty());
  StepResult result = underWay.front();
  underWay.pop_front();
  INGOT_TRY(team->wait());
  INGOT_TRY(checkReplay());
  INGOT_TRY(readResults(result));
  return result;
}

Result<StepResult> Engine::step(std::span<const SequenceStep> sequences,
                                std::span<const PageTableEdit> edits, const StepOptions &options) {
  INGOT_TRY(queue(sequences, edits, options));
  INGOT_TRY(queueResults(sequences));
  INGOT_ASSIGN(StepResult result, collect());
  if (options.checkFinite)
    INGOT_TRY(checkAllFinite(*program().decoder, sequences, result));
  return result;
}

} // namespace ingot
