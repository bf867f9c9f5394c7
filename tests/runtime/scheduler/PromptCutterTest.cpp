// Where prompts are cut into steps.
#include "runtime/scheduler/PromptCutter.h"
#include "tests/harness/SampleArtifact.h"

#include <gmock/gmock.h>

#include <random>

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class PromptCutterTest : public ::testing::Test {
protected:
  PromptCutterTest() {
    decoder.context_length = 100;
    decoder.has_spans = true;
  }

  schema::CutRuleT &addRule() {
    return *decoder.cut_rules.emplace_back(std::make_unique<schema::CutRuleT>());
  }

  Result<std::vector<int64_t>> steps(int64_t length, int64_t budget, std::vector<Span> spans = {}) {
    INGOT_ASSIGN(PromptCutter cutter, PromptCutter::create(decoder, length, std::move(spans)));
    return cutter.steps(0, budget);
  }

  Status generateAfter(int64_t length) {
    return must(PromptCutter::create(decoder, length)).checkGeneration();
  }

  schema::DecoderT decoder;
};

TEST_F(PromptCutterTest, CausalPromptIsCutAtTheBudget) {
  EXPECT_THAT(must(steps(17, 7)), ElementsAre(7, 7, 3));
  EXPECT_THAT(must(steps(17, 512)), ElementsAre(17));
}

TEST_F(PromptCutterTest, StepShrinksOrGrowsAroundASpan) {
  EXPECT_THAT(must(steps(12, 4, {{2, 5}})), ElementsAre(2, 4, 4, 2));
  EXPECT_THAT(must(steps(12, 4, {{2, 9}})), ElementsAre(2, 7, 3));
  EXPECT_THAT(must(steps(7, 1, {{3, 6}, {1, 3}})), ElementsAre(1, 2, 3, 1));
}

TEST_F(PromptCutterTest, EveryRuleMustAllowACut) {
  addRule().multiples_of = {4, 6};
  EXPECT_THAT(must(steps(14, 1)), ElementsAre(4, 2, 2, 4, 2));
  addRule().at_least = 7;
  EXPECT_THAT(must(steps(14, 1)), ElementsAre(8, 4, 2));
  addRule();
  EXPECT_THAT(must(steps(14, 1)), ElementsAre(14));
}

TEST_F(PromptCutterTest, NoStepEndsInsideASpanOrGrowsWithoutNeed) {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    int64_t length = 1 + random() % 60;
    int64_t budget = 1 + random() % 10;
    std::vector<Span> spans;
    std::vector<bool> mayEnd(length + 1, true);
    for (int64_t begin = random() % 9; begin < length; begin = spans.back().end + random() % 9) {
      spans.push_back({begin, std::min<int64_t>(begin + 1 + random() % 12, length)});
      std::fill(mayEnd.begin() + begin + 1, mayEnd.begin() + spans.back().end, false);
    }
    int64_t position = 0;
    for (int64_t tokens : must(steps(length, budget, spans))) {
      ASSERT_TRUE(mayEnd.at(position + tokens)) << seed;
      for (int64_t other = 1; position + other <= length; ++other) {
        bool isBetter = tokens > budget ? other < tokens : other > tokens && other <= budget;
        ASSERT_FALSE(isBetter && mayEnd[position + other]) << seed;
      }
      position += tokens;
    }
    ASSERT_EQ(position, length);
  }
}

TEST_F(PromptCutterTest, BadRequestsAreNamed) {
  EXPECT_THAT(errorOf(steps(0, 4)), HasSubstr("empty"));
  EXPECT_THAT(errorOf(steps(101, 4)), AllOf(HasSubstr("101 tokens"), HasSubstr("holds 100")));
  EXPECT_THAT(errorOf(steps(9, 4, {{4, 8}, {1, 5}})), HasSubstr("4:8 overlaps --span 1:5"));
  EXPECT_THAT(errorOf(steps(9, 4, {{4, 10}})), HasSubstr("past the prompt's 9"));
  EXPECT_THAT(errorOf(steps(9, 4, {{4, 4}})), HasSubstr("no token"));
  decoder.has_spans = false;
  EXPECT_THAT(errorOf(steps(9, 4, {{1, 3}})), HasSubstr("`spans` term"));
}

TEST_F(PromptCutterTest, StepCannotGrowPastTheLimit) {
  decoder.context_length = 2 * maxStepTokens;
  EXPECT_THAT(errorOf(steps(maxStepTokens + 5, 4, {{0, maxStepTokens + 1}})),
              HasSubstr("must be read in one step"));
  addRule();
  EXPECT_THAT(errorOf(steps(maxStepTokens + 1, 4)), HasSubstr("allows no cut"));
}

TEST_F(PromptCutterTest, GenerationNeedsEveryLaterCut) {
  addRule().outside_spans = true;
  addRule().at_least = 10;
  EXPECT_EQ(errorOf(generateAfter(10)), "no error");
  EXPECT_THAT(errorOf(generateAfter(9)), HasSubstr("sees the future"));
  addRule().multiples_of = {4};
  EXPECT_THAT(errorOf(generateAfter(12)), HasSubstr("sees the future"));
}

} // namespace
} // namespace ingot::testing
