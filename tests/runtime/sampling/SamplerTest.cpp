// The sampler's frequencies, against probabilities in closed form.
#include "runtime/sampling/HostDraw.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ingot {
namespace {

const std::vector<float> logits = {std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};

/// Allows all tokens but some, and counts the questions.
struct Excluding : TokenFilter {
  explicit Excluding(std::vector<uint32_t> excluded) : excluded(std::move(excluded)) {}
  bool allows(uint32_t token) override {
    ++questions;
    return std::ranges::count(excluded, token) == 0;
  }
  void accept(uint32_t) override {}

  std::vector<uint32_t> excluded;
  int questions = 0;
};

void expectFrequencies(const SamplingOptions &options, const std::vector<double> &expected,
                       TokenFilter *filter = nullptr) {
  constexpr int draws = 20000;
  Sampler sampler(options, 1);
  std::vector<double> counts(logits.size());
  for (int draw = 0; draw < draws; ++draw) {
    uint32_t token = *drawOnHost(sampler, logits, filter);
    sampler.accept(token);
    ++counts[token];
  }
  for (size_t token = 0; token < counts.size(); ++token) {
    double deviation = std::sqrt(expected[token] * (1 - expected[token]) / draws);
    EXPECT_NEAR(counts[token] / draws, expected[token], 4 * deviation) << "token " << token;
  }
}

TEST(Sampler, FollowsTheSoftmax) { expectFrequencies({1, 0, 1, 0}, {0.1, 0.4, 0.2, 0.3}); }

TEST(Sampler, PenaltiesCountOnlyTheirWindow) {
  using Tokens = std::vector<uint32_t>;
  auto greedy = [](SamplingOptions options, int64_t window) {
    options.temperature = 0;
    options.penaltyWindow = window;
    Sampler sampler(options, 1, Tokens{3, 1});
    Tokens reply;
    while (reply.size() < 6)
      sampler.accept(reply.emplace_back(*drawOnHost(sampler, logits, nullptr)));
    return reply;
  };
  // Each takes the best token that is not in the window. Their order is 1, 3, 2, 0.
  EXPECT_EQ(greedy({.repetitionPenalty = 10}, 0), (Tokens{1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(greedy({.repetitionPenalty = 10}, 1), (Tokens{3, 1, 3, 1, 3, 1}));
  EXPECT_EQ(greedy({.repetitionPenalty = 10}, 2), (Tokens{2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(greedy({.presencePenalty = 10}, 2), (Tokens{1, 3, 2, 1, 3, 2}));
}

TEST(Sampler, HalfTheTemperatureSquaresTheOdds) {
  expectFrequencies({0.5, 0, 1, 0}, {1 / 30., 16 / 30., 4 / 30., 9 / 30.});
}

TEST(Sampler, EachFilterDropsTheTail) {
  expectFrequencies({1, 2, 1, 0}, {0, 4 / 7., 0, 3 / 7.});
  expectFrequencies({1, 0, 0.75, 0}, {0, 4 / 9., 2 / 9., 3 / 9.});
  expectFrequencies({1, 0, 1, 0.6}, {0, 4 / 7., 0, 3 / 7.});
  expectFrequencies({1, 0, 0, 0}, {0, 1, 0, 0});
  expectFrequencies({1, 0, 1, 1}, {0, 1, 0, 0});
}

TEST(Sampler, TopPSeesWhatTopKLeft) { expectFrequencies({1, 3, 0.75, 0}, {0, 4 / 7., 0, 3 / 7.}); }

TEST(Sampler, TemperatureComesAfterTheFilters) {
  expectFrequencies({0.5, 0, 0.75, 0}, {0, 16 / 29., 4 / 29., 9 / 29.});
  expectFrequencies({0.5, 0, 1, 0.45}, {0, 16 / 29., 4 / 29., 9 / 29.});
}

TEST(Sampler, BannedTokenIsNeverPicked) {
  expectFrequencies({1, 0, 1, 0, 1, 0, 0, {{1, -INFINITY}}}, {1 / 6., 0, 2 / 6., 3 / 6.});
  expectFrequencies({.temperature = 0, .logitBias = {{1, -INFINITY}}}, {0, 0, 0, 1});
}

TEST(Sampler, SettingsApplyToWhatAFilterAllows) {
  Excluding filter({1});
  expectFrequencies({1, 0, 1, 0}, {1 / 6., 0, 2 / 6., 3 / 6.}, &filter);
  expectFrequencies({1, 2, 1, 0}, {0, 0, 2 / 5., 3 / 5.}, &filter);
  expectFrequencies({1, 0, 0.6, 0}, {0, 0, 2 / 5., 3 / 5.}, &filter);
  expectFrequencies({1, 0, 1, 0.6}, {0, 0, 2 / 5., 3 / 5.}, &filter);
  expectFrequencies({.temperature = 0}, {0, 0, 0, 1}, &filter);
  Excluding all({0, 1, 2, 3});
  EXPECT_FALSE(drawOnHost(Sampler({}, 1), logits, &all));
}

TEST(Sampler, FilterIsAskedAboutFewTokens) {
  std::vector<float> falling(10000);
  for (size_t token = 0; token < falling.size(); ++token)
    falling[token] = -0.5F * token;
  for (const SamplingOptions &options : {SamplingOptions{}, {1, 0, 1, 0}, {1, 0, 0.9, 0}}) {
    Excluding filter({0, 2});
    EXPECT_TRUE(drawOnHost(Sampler(options, 1), falling, &filter));
    EXPECT_LT(filter.questions, 50);
  }
}

TEST(Sampler, GreedyTieGoesToTheLowerToken) {
  EXPECT_EQ(drawOnHost(Sampler({.temperature = 0}, 1), std::vector<float>{1, 3, 3, 2}), 1);
}

TEST(Sampler, SettingsOutOfRangeAreNamed) {
  auto errorOf = [](const SamplingOptions &options) {
    Status status = checkSampling(options, 4);
    return status ? "" : status.error().message;
  };
  using ::testing::HasSubstr;
  EXPECT_EQ(errorOf({.logitBias = {{3, -INFINITY}}}), "");
  EXPECT_THAT(errorOf({.temperature = NAN}), HasSubstr("temperature"));
  EXPECT_THAT(errorOf({.topK = -1}), HasSubstr("top-k"));
  EXPECT_THAT(errorOf({.topP = 1.5}), HasSubstr("top-p"));
  EXPECT_THAT(errorOf({.repetitionPenalty = 0}), HasSubstr("repetition"));
  EXPECT_THAT(errorOf({.logitBias = {{4, 1}}}), HasSubstr("token 4"));
  EXPECT_THAT(errorOf({.logitBias = {{0, INFINITY}}}), HasSubstr("bias"));
}

} // namespace
} // namespace ingot
