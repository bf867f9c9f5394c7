// Lookup, and the choice of a draft's length against drafters of known worth.
#include "runtime/speculation/DraftLength.h"
#include "runtime/speculation/Lookup.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<uint32_t> lookedUp(const std::vector<uint32_t> &text, int64_t count) {
  std::vector<uint32_t> draft;
  lookUpDraft(text, count, draft);
  return draft;
}

TEST(Lookup, TakesWhatFollowedTheLongestMatchAndOfEqualsTheLatest) {
  EXPECT_THAT(lookedUp({9, 1, 2, 3, 4, 5, 0, 1, 2, 3, 6, 7, 9, 1, 2, 3}, 2), ElementsAre(4, 5));
  EXPECT_THAT(lookedUp({9, 1, 2, 3, 4, 5, 0, 1, 2, 3, 6, 7, 8, 1, 2, 3}, 2), ElementsAre(6, 7));
  EXPECT_THAT(lookedUp({1, 2, 3, 4, 1, 2, 3}, 6), ElementsAre(4, 1, 2, 3, 4, 1));
}

TEST(Lookup, NeedsThreeTokensToMatch) {
  EXPECT_THAT(lookedUp({1, 2, 3, 4, 2, 3}, 2), IsEmpty());
  EXPECT_THAT(lookedUp({1, 1, 1}, 2), IsEmpty());
  EXPECT_THAT(lookedUp({1}, 2), IsEmpty());
}

struct Drafted {
  /// In steps.
  double ofRound;
  double ofDraft;

  /// Tokens for each step's time, over a reply whose drafted tokens are right by these chances in
  /// its first half and its second.
  double speed(double firstRate, double secondRate, int64_t length = 4000) const {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
    auto costOf = [&](int64_t drafts, int64_t /*rows*/) { return ofRound + ofDraft * drafts; };
    Acceptance acceptance;
    DraftCandidate sequence = {&acceptance, 7};
    double time = 0;
    int64_t tokens = 0;
    for (; tokens < length; ++tokens) {
      int64_t drafts = chooseDraftLength({&sequence, 1}, costOf), accepted = 0;
      std::bernoulli_distribution isRight(tokens < length / 2 ? firstRate : secondRate);
      while (accepted < drafts && isRight(random))
        ++accepted;
      drafts > 0 ? acceptance.noteRound(accepted, accepted < drafts)
                 : acceptance.noteStepWithoutDraft();
      time += drafts > 0 ? costOf(drafts, 0) : 1;
      tokens += accepted;
    }
    return tokens / time;
  }

  /// That of the best fixed length.
  double bestSpeed(double rate) const {
    double best = 1;
    for (int64_t drafts = 1; drafts <= 7; ++drafts)
      best = std::max(best,
                      (1 - std::pow(rate, drafts + 1)) / (1 - rate) / (ofRound + ofDraft * drafts));
    return best;
  }
};

// A dense model's draft layer, one of a model with experts, and a small model that is not small.
constexpr Drafted draftCosts[] = {{1.02, 0.045}, {1.1, 0.3}, {1.4, 0.4}};

TEST(DraftLength, NeverCostsMoreThanAFewPercent) {
  for (const Drafted &costs : draftCosts)
    for (double rate : {0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6})
      EXPECT_GT(costs.speed(rate, rate), 0.96) << costs.ofDraft << " at " << rate;
}

TEST(DraftLength, ComesNearTheBestFixedLength) {
  for (const Drafted &costs : draftCosts)
    for (double rate : {0.6, 0.8, 0.95})
      EXPECT_GT(costs.speed(rate, rate), 0.9 * costs.bestSpeed(rate))
          << costs.ofDraft << " at " << rate;
}

TEST(DraftLength, NoticesThatDraftsHaveBecomeRight) {
  const Drafted &costs = draftCosts[0];
  EXPECT_GT(costs.speed(0, 0.9), 0.85 * 2 / (1 + 1 / costs.bestSpeed(0.9)));
}

TEST(DraftLength, IsNoneForABatchWhoseRowsAreNotFree) {
  Acceptance acceptance;
  std::vector<DraftCandidate> batch(32, {&acceptance, 7});
  EXPECT_EQ(chooseDraftLength(batch, [](int64_t, int64_t rows) { return rows / 32.0; }), 0);
  EXPECT_EQ(
      chooseDraftLength(batch, [](int64_t drafts, int64_t) { return drafts > 2 ? INFINITY : 1.1; }),
      2);
}

} // namespace
} // namespace ingot
