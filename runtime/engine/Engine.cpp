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
  engine.hasWeights = weights == WeightData::Upload;
  if (capacity.roundTokens > 0 && !engine.rankWithResults().program().sampler)
    return fail("the artifact picks no tokens on the GPU, so it cannot judge drafts");
  INGOT_TRY(engine.team->load(artifact, capacity, weights));
  return engine;
}

const schema::VariantT &Engine::variantFor(const DecoderProgram &program,
                                           const StepShape &shape) const {
  return program.selectVariant(shape, memory().plan.cache, layout.kernels);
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
    return program.model.acceptsPadding(variant) && &variantFor(program, padded) == &variant;
  });
  return mayPad ? padded : shape;
}

/// Rounds are not padded, and those of a batch have many shapes, of which few come often.
bool Engine::earnsGraph(const StepShape &round) {
  constexpr size_t mostCounted = 4096;
  if (round.sequences == 1)
    return true;
  if (roundsSeen.size() >= mostCounted)
    roundsSeen.clear();
  return roundGraphs < maxGraphs && ++roundsSeen[round] > stepsBeforeExactGraph;
}

bool Engine::chooseGraph(const StepShape &shape, const StepOptions &options) {
  layout.kernels = options.kernels;
  std::pair exact(shape, options.kernels);
  // The check of a replay knows only what the host has sent, which image rows are not.
  if (options.useGraph && !distrustsGraphs && (shape.sequenceTokens == 1 || shape.isRound) &&
      layout.imageRows == 0) {
    std::pair key(shape.isRound ? shape : padToBucket(shape), options.kernels);
    bool lasts = plainStep == exact && plainSteps >= stepsBeforeExactGraph;
    bool isDecode = variantFor(program(), shape).phase != "prefill";
    bool hasRoom = graphs.size() - roundGraphs < maxGraphs;
    if (graphs.contains(key) ||
        (shape.isRound ? earnsGraph(shape)
                       : (isDecode && shape.tokens <= mostTokensOfAnyGraph) ||
                             ((isDecode || lasts) && hasRoom))) {
      roundGraphs += shape.isRound && !graphs.contains(key);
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
  return rankWithResults().program().sampler &&
         std::ssize(sampler.adjustments()) <= mostAdjustments();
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

Status Engine::checkPick(const StepResult &result, size_t draw) const {
  auto isToken = [&](int token) { return token >= 0 && token < program().choices(); };
  const sampling::Pick &pick = result.picks[draw];
  if (pick.nonFinite != 0 || !hasWeights || results.draws[draw].row == sampling::paddingRow)
    return {};
  if (!isToken(pick.token))
    return fail("the device picked token {}, and the vocabulary has {}", pick.token,
                program().choices());
  if (int count = results.extras[draw].topCount;
      count > 0 && !std::ranges::all_of(std::span(result.scores[draw].topTokens, count), isToken))
    return fail("the device scored a token that is not in the vocabulary");
  return {};
}

/// No step is queued behind a round, so the layout is still its own.
Status Engine::readRound(StepResult &result) {
  if (!layout.shape.stages.model) {
    drafted.clear();
    for (const batch::TokenRow &row : std::span(layout.rows).first(layout.shape.tokens)) {
      // A drafter that overflows proposes token 0.
      auto token =
          static_cast<uint32_t>(row.token >= 0 ? row.token : result.picks[~row.token].token);
      drafted.push_back(row.token >= 0 || token < program().choices() ? token : 0);
    }
    result.drafted = drafted;
    return {};
  }
  kept.clear();
  for (int64_t index = 0; index < layout.shape.sequences; ++index) {
    int32_t row = layout.starts[index];
    do
      INGOT_TRY(checkPick(result, row++));
    while (row < layout.starts[index + 1] && result.picks[row].token != feed::refusedToken);
    kept.push_back(row - layout.starts[index]);
  }
  result.kept = kept;
  return team->commit(kept);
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
  for (size_t draw = 0; !result.prepared->shape.isRound && draw < result.picks.size(); ++draw)
    INGOT_TRY(checkPick(result, draw));
  return {};
}

void Engine::chooseEndTokens(std::span<const SequenceStep> sequences) {
  layout.endTokens.clear();
  const SequenceStep &first = sequences.front();
  if (sequences.size() == 1 && (first.takesPick || layout.shape.isRound) &&
      first.endTokens.size() <= feed::maxEndTokens &&
      std::ranges::all_of(programs, [&](const DecoderProgram &program) {
        return program.model.acceptsPadding(variantFor(program, layout.shape));
      }))
    layout.endTokens.assign(first.endTokens.begin(), first.endTokens.end());
}

Status Engine::layOutRound(std::span<const SequenceStep> sequences) {
  const Stages &stages = layout.shape.stages;
  const schema::DrafterT *drafter = stages.drafts ? program().decoder->drafter.get() : nullptr;
  if (drafter && stages.model && !joinsDrafts())
    return fail("the GPUs of a layer split take a round's drafts from the host");
  if (drafter)
    layOutDrafts(*drafter, sequences, layout);
  if (drafter || stages.accepts) {
    layOutRoundResults(drafter, layout.shape, sequences, results);
    layout.results = &results;
  }
  return {};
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
  shape.stages = options.stages;
  shape.stages.drafts &= shape.isRound && limits.hasDrafter;
  shape.stages.follows &= limits.hasDrafter;
  shape.stages.accepts &= shape.isRound && shape.stages.model;
  if (shape.isRound)
    INGOT_TRY(checkRound(limits, program().mostRoundRows(), shape, sequences));

  if (options.kernels == Kernels::Fastest &&
      std::ranges::any_of(programs, &DecoderProgram::followsKeys))
    measureKeys(sequences, shape);
  findImages(sequences, layout);
  bool suitsGraph = chooseGraph(shape, options);
  layout.asGraph = suitsGraph && !options.observer;
  layOutRows(sequences, layout);
  INGOT_TRY(layOutPicks(sequences, results, limits.sequences, layout));
  layout.results = nullptr;
  if (shape.isRound)
    INGOT_TRY(layOutRound(sequences));
  chooseEndTokens(sequences);
  INGOT_TRY(team->queue(layout, options.observer));
  layout.edits.clear();
  layout.copies.clear();
  underWay.push_back({.replayedGraph = layout.asGraph, .suitsGraph = suitsGraph});
  return {};
}

Status Engine::queueResults(std::span<const SequenceStep> sequences) {
  assert(std::ranges::all_of(sequences, [&](const SequenceStep &sequence) {
    return !sequence.sampler ||
           (sequence.logitRows == 1 + sequence.drafts && canDraw(*sequence.sampler));
  }));
  const StepShape &shape = layout.shape;
  if (!shape.isRound)
    layOutResults(sequences, results);
  else if (shape.stages.model && !shape.stages.accepts)
    layOutRoundResults(nullptr, shape, sequences, results);
  if (!shape.stages.model)
    results.hostLogits.clear();
  return team->queueResults(shape, results);
}

bool Engine::canQueueAhead() const {
  return !layout.shape.isRound && results.hostLogits.empty() &&
         team->rankWithResults().canTakePicks();
}

Result<StepResult> Engine::collect() {
  assert(!underWay.empty());
  StepResult result = underWay.front();
  underWay.pop_front();
  INGOT_TRY(team->wait());
  INGOT_TRY(checkReplay());
  INGOT_TRY(readResults(result));
  if (result.prepared->shape.isRound)
    INGOT_TRY(readRound(result));
  return result;
}

Result<StepResult> Engine::step(std::span<const SequenceStep> sequences,
                                std::span<const PageTableEdit> edits, const StepOptions &options) {
  INGOT_TRY(queue(sequences, edits, options));
  INGOT_TRY(queueResults(sequences));
  INGOT_ASSIGN(StepResult result, collect());
  if (options.checkFinite && !layout.shape.isRound)
    INGOT_TRY(checkAllFinite(*program().decoder, sequences, result));
  return result;
}

} // namespace ingot
