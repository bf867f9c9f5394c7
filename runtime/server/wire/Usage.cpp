#include "runtime/server/wire/Usage.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ingot::server {

static constexpr double millisecondsPerSecond = 1000;

static double ratioOrZero(double dividend, double divisor) {
  return divisor > 0 ? dividend / divisor : 0;
}

void Usage::add(const batching::Outcome &outcome, bool countsPrompt) {
  if (countsPrompt) {
    promptTokens += outcome.promptTokens;
    cachedTokens += outcome.cachedTokens;
  }
  completionTokens += outcome.generatedTokens;
  decodedTokens += std::max<int64_t>(outcome.generatedTokens - 1, 0);
  draftTokens += outcome.draftTokens;
  acceptedTokens += outcome.acceptedTokens;
  promptSeconds = std::max(promptSeconds, outcome.promptSeconds);
  generationSeconds = std::max(generationSeconds, outcome.generationSeconds);
}

double Usage::promptRate() const { return ratioOrZero(promptTokens - cachedTokens, promptSeconds); }

double Usage::generationRate() const { return ratioOrZero(decodedTokens, generationSeconds); }

Json spellTimings(const Usage &usage) {
  Json timings = {
      {"cache_n", usage.cachedTokens},
      {"prompt_n", usage.promptTokens - usage.cachedTokens},
      {"prompt_ms", usage.promptSeconds * millisecondsPerSecond},
      {"prompt_per_token_ms", ratioOrZero(millisecondsPerSecond, usage.promptRate())},
      {"prompt_per_second", usage.promptRate()},
      {"predicted_n", usage.completionTokens},
      {"predicted_ms", usage.generationSeconds * millisecondsPerSecond},
      {"predicted_per_token_ms", ratioOrZero(millisecondsPerSecond, usage.generationRate())},
      {"predicted_per_second", usage.generationRate()}};
  if (usage.draftTokens > 0) {
    timings["draft_n"] = usage.draftTokens;
    timings["draft_n_accepted"] = usage.acceptedTokens;
  }
  return timings;
}

Json spellProgress(const batching::Progress &progress) {
  return {{"total", progress.promptTokens},
          {"cache", progress.cachedTokens},
          {"processed", progress.readTokens},
          {"time_ms", static_cast<int64_t>(progress.seconds * millisecondsPerSecond)}};
}

} // namespace ingot::server
