#include "runtime/speculation/DraftLength.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ingot {

/// The share of all time that trials may waste, and the least gain that is worth a round.
static constexpr double fewPercent = 0.02;

void Acceptance::noteRound(int64_t accepted, bool wasRefused) {
  constexpr double memory = 0.85;
  constexpr int64_t firstPause = 16, longestPause = 128;
  right = right * memory + static_cast<double>(accepted);
  judged = judged * memory + static_cast<double>(accepted + wasRefused);
  bool wasTrial = std::exchange(idleSteps, 0) > 0;
  if (accepted > 0)
    leastIdleSteps = 0;
  else
    leastIdleSteps = std::clamp(leastIdleSteps * (wasTrial ? 2 : 1), firstPause, longestPause);
}

bool Acceptance::isDueForTrial(double extraCost) const {
  // After a draft that was right, the next shows sooner whether that lasts.
  return leastIdleSteps == 0 ||
         (idleSteps >= leastIdleSteps && static_cast<double>(idleSteps) * fewPercent >= extraCost);
}

namespace {

struct Outlook {
  int64_t drafts = 0;
  /// Against steps without drafts.
  double gain = 1 + fewPercent;
  /// That of the shortest.
  double leastCost = 0;
};

template <class RateOf>
Outlook bestRound(std::span<const DraftCandidate> sequences, const RoundCost &costOf,
                  RateOf rateOf) {
  Outlook best;
  int64_t count = std::ssize(sequences), rows = count;
  auto tokens = static_cast<double>(count);
  int64_t longest = std::ranges::max(sequences, {}, &DraftCandidate::mostTokens).mostTokens;
  for (int64_t drafts = 1; drafts <= longest; ++drafts) {
    for (const DraftCandidate &sequence : sequences) {
      if (sequence.mostTokens < drafts)
        continue;
      ++rows;
      tokens += std::pow(rateOf(sequence), drafts);
    }
    double cost = costOf(drafts, rows), gain = tokens / static_cast<double>(count) / cost;
    if (drafts == 1)
      best.leastCost = cost;
    if (gain > best.gain) {
      best.drafts = drafts;
      best.gain = gain;
    }
    if (std::isinf(cost))
      break;
  }
  return best;
}

} // namespace

int64_t chooseDraftLength(std::span<const DraftCandidate> sequences, const RoundCost &costOf) {
  constexpr double goodRate = 0.9;
  if (sequences.empty())
    return 0;
  Outlook expected = bestRound(sequences, costOf, [](const DraftCandidate &sequence) {
    return sequence.acceptance->rate();
  });
  if (expected.drafts > 0)
    return expected.drafts;
  bool isDue = std::ranges::all_of(sequences, [&](const DraftCandidate &sequence) {
    return sequence.mostTokens == 0 || sequence.acceptance->isDueForTrial(expected.leastCost - 1);
  });
  auto atBest = [](const DraftCandidate &) { return goodRate; };
  return isDue && bestRound(sequences, costOf, atBest).drafts > 0 ? 1 : 0;
}

} // namespace ingot
