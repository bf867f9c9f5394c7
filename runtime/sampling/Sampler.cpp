#include "runtime/sampling/Sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

namespace ingot {

/// Stands for minus infinity, which would be taken for an overflow of the model.
static constexpr float bannedBias = -1e30F;
/// With these bounds, a finite logit of any plausible size stays finite.
static constexpr float largestSetting = 1e6F;
static constexpr float leastDivisor = 1e-6F;
static constexpr uint64_t keyStride = 0x9e3779b97f4a7c15;

Status checkSampling(const SamplingOptions &options, int64_t choices) {
  auto check = [](std::string_view name, float value, float least, float most) -> Status {
    if (value >= least && value <= most)
      return {};
    return fail("{} is {}; expected {} to {}", name, value, least, most);
  };
  INGOT_TRY(check("the temperature", options.temperature, 0, largestSetting));
  if (options.topK < 0)
    return fail("top-k is {}; expected 0 or more", options.topK);
  INGOT_TRY(check("top-p", options.topP, 0, 1));
  INGOT_TRY(check("min-p", options.minP, 0, 1));
  INGOT_TRY(
      check("the repetition penalty", options.repetitionPenalty, leastDivisor, largestSetting));
  INGOT_TRY(
      check("the frequency penalty", options.frequencyPenalty, -largestSetting, largestSetting));
  INGOT_TRY(
      check("the presence penalty", options.presencePenalty, -largestSetting, largestSetting));
  for (auto [token, bias] : options.logitBias) {
    if (token >= choices)
      return fail("token {} has a logit bias, and the model's vocabulary has {}", token, choices);
    INGOT_TRY(check("a logit bias", bias, -std::numeric_limits<float>::infinity(), largestSetting));
  }
  return {};
}

/// The output function of SplitMix64.
static uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

static uint64_t randomSeed() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

Sampler::Sampler(const SamplingOptions &options, std::optional<uint64_t> seed,
                 std::span<const uint32_t> prompt, Suppression suppression)
    : repetitionPenalty(options.repetitionPenalty), frequencyPenalty(options.frequencyPenalty),
      presencePenalty(options.presencePenalty), penaltyWindow(options.penaltyWindow),
      counter(scramble(seed ? *seed : randomSeed())) {
  bool isGreedy = options.temperature < leastDivisor || options.topK == 1;
  next.inverseTemperature = isGreedy ? 0 : 1 / options.temperature;
  next.topK = static_cast<int32_t>(std::min<int64_t>(options.topK, INT32_MAX));
  next.topP = options.topP;
  next.reach = -std::log(options.minP);
  advanceKey();

  for (auto [token, bias] : options.logitBias)
    adjusted[entryOf(token).adjustment].bias = std::max(bias, bannedBias);
  if (repetitionPenalty != 1) {
    if (penaltyWindow >= 0) {
      promptTokensInWindow = std::min<int64_t>(penaltyWindow, std::ssize(prompt));
      prompt = prompt.last(promptTokensInWindow);
      window.assign(prompt.begin(), prompt.end());
    }
    for (uint32_t token : prompt)
      count(token, 1, /*isReply=*/false);
  }

  auto suppress = [&](uint32_t token) {
    size_t place = entryOf(token).adjustment;
    return std::exchange(adjusted[place], {static_cast<int32_t>(token), suppressedBias});
  };
  for (uint32_t token : suppression.always)
    suppress(token);
  for (uint32_t token : suppression.first)
    afterFirst.push_back(suppress(token));
}

Sampler::Entry &Sampler::entryOf(uint32_t token) {
  auto [found, isNew] = entries.try_emplace(token, Entry{.adjustment = adjusted.size()});
  if (isNew) {
    adjusted.push_back({.token = static_cast<int32_t>(token)});
    ++next.adjustmentCount;
  }
  return found->second;
}

void Sampler::count(uint32_t token, int change, bool isReply) {
  Entry &entry = entryOf(token);
  entry.occurrences += change;
  entry.uses += isReply ? change : 0;
  sampling::Adjustment &adjustment = adjusted[entry.adjustment];
  adjustment.repetition = entry.occurrences > 0 ? repetitionPenalty : 1;
  adjustment.penalty =
      entry.uses > 0 ? presencePenalty + frequencyPenalty * static_cast<float>(entry.uses) : 0;
}

sampling::Draw Sampler::drawAhead(int64_t tokens) const {
  uint64_t key = scramble(counter + tokens * keyStride);
  sampling::Draw draw = next;
  draw.keyLow = static_cast<uint32_t>(key);
  draw.keyHigh = static_cast<uint32_t>(key >> 32);
  return draw;
}

void Sampler::advanceKey() {
  next = drawAhead(1);
  counter += keyStride;
}

void Sampler::accept(uint32_t token) {
  advanceKey();
  for (; !afterFirst.empty(); afterFirst.pop_back())
    adjusted[entryOf(afterFirst.back().token).adjustment] = afterFirst.back();
  if (!isPenalized())
    return;
  count(token, 1, /*isReply=*/true);
  if (penaltyWindow < 0)
    return;
  window.push_back(token);
  if (std::ssize(window) > penaltyWindow) {
    count(window.front(), -1, /*isReply=*/promptTokensInWindow-- <= 0);
    window.pop_front();
  }
}

} // namespace ingot
