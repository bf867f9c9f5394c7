#include "runtime/batching/Job.h"

#include "runtime/sampling/HostDraw.h"

#include <cmath>
#include <numeric>

namespace ingot::batching {

static Result<PromptCutter> checkRequest(const Request &request, const ServiceLimits &limits) {
  INGOT_ASSIGN(PromptCutter cutter,
               PromptCutter::create(*limits.decoder, std::ssize(request.prompt), request.spans));
  cutter.alignCuts(limits.cutAlignment);
  INGOT_TRY(checkTokens(*limits.decoder, request.prompt));
  INGOT_TRY(checkSampling(request.sampling, limits.choices));
  if (request.maxTokens.value_or(0) < 0)
    return fail("the most tokens to generate are {}; expected 0 or more", *request.maxTokens);
  if (request.topLogprobs.value_or(0) < 0)
    return fail("{} top logprobs are wanted; expected 0 or more", *request.topLogprobs);
  if (request.scoresFrom < 0 || request.scoresFrom >= cutter.promptTokens())
    return fail("scores are wanted from position {}, and the prompt has {} tokens",
                request.scoresFrom, cutter.promptTokens());
  if (request.maxTokens != 0)
    INGOT_TRY(cutter.checkGeneration());

  int64_t uncut = cutter.longestUncut();
  int64_t scored = std::min(uncut, cutter.promptTokens() - request.scoresFrom);
  bool scoresTooMany = request.scoresPrompt && scored > limits.scheduler.scoredTokens;
  if (scoresTooMany || uncut > limits.chunkTokens)
    return fail("the model's mask needs {} of the prompt's tokens in one step, and a step {} at "
                "most {}",
                uncut, scoresTooMany ? "scores" : "holds",
                scoresTooMany ? limits.scheduler.scoredTokens : limits.chunkTokens);
  return cutter;
}

/// The most tokens of the prompt and the reply together.
static int64_t longestOf(const Request &request, const ServiceLimits &limits) {
  return request.keepsSlot ? limits.longestInKeptSlot : limits.longestSequence;
}

tl::expected<std::unique_ptr<Job>, Refusal> Job::create(Request request,
                                                        const ServiceLimits &limits) {
  int64_t length = std::ssize(request.prompt);
  if (length > limits.longestSequence ||
      length + (request.maxTokens != 0) > longestOf(request, limits)) {
    bool isContext = limits.longestSequence == limits.decoder->context_length;
    Error error = {fmt::format("the prompt has {} tokens, and the {} holds {}{}", length,
                               isContext ? "context" : "KV cache", limits.longestSequence,
                               length == limits.longestSequence ? ", with the reply" : "")};
    return tl::unexpected(Refusal{error, Refusal::Kind::TooLong});
  }
  Result<PromptCutter> cutter = checkRequest(request, limits);
  if (!cutter)
    return tl::unexpected(Refusal{cutter.error(), Refusal::Kind::Invalid});
  return std::make_unique<Job>(std::move(request), std::move(*cutter), limits);
}

Job::Job(Request given, PromptCutter checked, const ServiceLimits &limits)
    : Sequence{.tokens = std::move(given.prompt), .cutter = std::move(checked)},
      request(std::move(given)), limits(limits),
      sampler(request.sampling, request.seed, tokens, limits.suppression),
      maxTokens(
          std::min(request.maxTokens.value_or(INT64_MAX), longestOf(request, limits) - length())) {
  firstWanted = request.scoresPrompt ? request.scoresFrom : length() - 1;
  mostTokens = length() + maxTokens;
  cacheScope = request.cacheScope;
  keepsSlot = request.keepsSlot;
  turnPositions = std::move(request.turnPositions);
}

bool Job::isDrawnOnDevice(const Engine &engine) const {
  int64_t topCount = std::min<int64_t>(request.topLogprobs.value_or(0), limits.choices);
  bool needsLogits = request.wantsLogits || topCount > sampling::maxTopCount ||
                     (request.scoresPrompt && firstWanted < cutter.promptTokens()) ||
                     ((request.topLogprobs || isFiltered()) && !engine.drawsWithExtras());
  return !needsLogits && maxTokens != 0 && engine.canDraw(sampler);
}

void Job::offerDraw(SequenceStep &part, const Engine &engine) const {
  if (part.logitRows != 1 + part.drafts || !isDrawnOnDevice(engine))
    return;
  part.sampler = &sampler;
  if (request.topLogprobs)
    part.topScores = std::min<int64_t>(*request.topLogprobs, limits.choices);
}

void Job::shapeDraws(SequenceStep &part, const Engine &engine) {
  if (isFiltered()) {
    mask.reset(limits.choices);
    if (!request.filter->listAllowed(mask) || !dropSuppressed(mask, sampler.adjustments())) {
      part.sampler = nullptr;
      return;
    }
    part.mask = mask.words();
  }
  if (part.drafts > 0)
    draftDraws.prepare(part, request.filter.get(), limits.choices, engine.mostAdjustments());
}

void Job::noteRound(int64_t drafts, int64_t accepted, bool wasRefused) {
  draftTokens += drafts;
  acceptedTokens += accepted;
  acceptance.noteRound(accepted, wasRefused);
}

static double secondsBetween(Job::Clock::time_point from, Job::Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

void Job::noteStep(Clock::time_point start) {
  if (promptEnd)
    return;
  firstStepStart = firstStepStart.value_or(start);
  Clock::time_point now = Clock::now();
  if (!isInPrompt())
    promptEnd = now;
  Progress progress{.promptTokens = cutter.promptTokens(),
                    .cachedTokens = cachedTokens.value_or(0),
                    .readTokens = computed,
                    .seconds = secondsBetween(*firstStepStart, now)};
  if (request.onProgress && !request.onProgress(progress))
    end(FinishReason::Stopped);
}

void Job::end(FinishReason reason, std::string error) {
  if (std::exchange(ended, true))
    return;
  Clock::time_point now = Clock::now();
  ending = {.reason = reason,
            .error = std::move(error),
            .promptSeconds = secondsBetween(firstStepStart.value_or(now), promptEnd.value_or(now)),
            .generationSeconds = secondsBetween(promptEnd.value_or(now), now)};
}

Outcome Job::outcome() const {
  Outcome outcome = ending;
  outcome.promptTokens = cutter.promptTokens();
  outcome.cachedTokens = cachedTokens.value_or(0);
  outcome.generatedTokens = generatedTokens();
  outcome.draftTokens = draftTokens;
  outcome.acceptedTokens = acceptedTokens;
  return outcome;
}

static void addScores(TokenEvent &event, std::span<const float> logits, size_t topCount) {
  float greatest = std::ranges::max(logits);
  double weight = 0;
  for (float logit : logits)
    weight += std::exp(logit - greatest);
  auto logprobOf = [&, logWeight = std::log(weight)](uint32_t token) {
    return static_cast<float>(logits[token] - greatest - logWeight);
  };
  if (event.token < logits.size())
    event.logprob = logprobOf(event.token);
  if (topCount == 0)
    return;

  std::vector<uint32_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::span top = std::span(order).first(std::min(topCount, order.size()));
  std::ranges::partial_sort(order, order.begin() + std::ssize(top), {},
                            [&](uint32_t token) { return std::pair(-logits[token], token); });
  for (uint32_t token : top)
    event.top.push_back({token, logprobOf(token)});
}

void Job::report(TokenEvent event, std::span<const float> logits) {
  if (request.topLogprobs && !logits.empty())
    addScores(event, logits.first(limits.choices), *request.topLogprobs);
  if (request.wantsLogits)
    event.logits = logits;
  bool goesOn = !request.onToken || request.onToken(event);
  if (event.isEnd)
    end(FinishReason::EndToken);
  else if (!goesOn)
    end(FinishReason::Stopped);
}

void Job::append(TokenEvent event, std::span<const float> logits) {
  if (uint32_t token = event.token; maxTokens > 0) {
    tokens.push_back(token);
    sampler.accept(token);
    if (request.filter)
      request.filter->accept(token);
    event.isEnd = std::ranges::count(request.endTokens, token) > 0;
    report(std::move(event), logits);
  }
  if (generatedTokens() == maxTokens)
    end(FinishReason::Length);
}

bool Job::checkRow(int64_t position, int64_t nonFinite) {
  if (nonFinite != 0)
    end(FinishReason::Failed, checkFinite(*limits.decoder, position, nonFinite).error().message);
  return !ended;
}

void Job::takePick(const sampling::Pick &pick, const sampling::TokenScores *scores,
                   bool isInsideRound) {
  if (!checkRow(length() - 1, pick.nonFinite))
    return;
  TokenEvent event = {.token = static_cast<uint32_t>(pick.token), .isInsideRound = isInsideRound};
  if (scores) {
    event.logprob = scores->logprob;
    for (int64_t rank = 0; rank < std::min<int64_t>(*request.topLogprobs, limits.choices); ++rank)
      event.top.push_back(
          {static_cast<uint32_t>(scores->topTokens[rank]), scores->topLogprobs[rank]});
  }
  append(std::move(event), {});
}

bool Job::takeLogits(int64_t position, std::span<const float> logits) {
  if (!checkRow(position, countNonFinite(logits)))
    return false;
  if (request.scoresPrompt && position == 0)
    report({.token = tokens.front(), .inPrompt = true}, {});
  if (ended)
    return false;
  if (position + 1 < length()) {
    report({.token = tokens[position + 1], .inPrompt = true}, logits);
    return false;
  }
  if (maxTokens == 0) {
    end(FinishReason::Length);
    return false;
  }

  std::optional<uint32_t> token = drawOnHost(sampler, logits.first(limits.choices),
                                             isFiltered() ? request.filter.get() : nullptr);
  if (token)
    append({.token = *token}, logits);
  else
    end(FinishReason::Failed, "no token of the vocabulary can continue the constrained reply");
  return token.has_value();
}

} // namespace ingot::batching
