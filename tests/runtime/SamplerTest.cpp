// The sampler's frequencies, against probabilities worked out by hand.
#include "runtime/engine/Sampler.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ingot {
namespace {

const std::vector<float> logits = {std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};

void expectFrequencies(const SamplingOptions &options, const std::vector<double> &expected,
                       const std::vector<uint32_t> &banned = {}) {
  constexpr int draws = 20000;
  Sampler sampler(options, 1, banned);
  std::vector<double> counts(logits.size());
  for (int draw = 0; draw < draws; ++draw)
    ++counts[sampler.sample(logits)];
  for (size_t token = 0; token < counts.size(); ++token) {
    double deviation = std::sqrt(expected[token] * (1 - expected[token]) / draws);
    EXPECT_NEAR(counts[token] / draws, expected[token], 4 * deviation) << "token " << token;
  }
}

TEST(Sampler, FollowsTheSoftmax) { expectFrequencies({1, 0, 1, 0}, {0.1, 0.4, 0.2, 0.3}); }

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
  expectFrequencies({1, 0, 1, 0}, {1 / 6., 0, 2 / 6., 3 / 6.}, {1, 99});
  expectFrequencies({.temperature = 0}, {0, 0, 0, 1}, {1});
}

TEST(Sampler, GreedyTieGoesToTheLowerToken) {
  EXPECT_EQ(Sampler({.temperature = 0}, 1).sample(std::vector<float>{1, 3, 3, 2}), 1);
}

} // namespace
} // namespace ingot
