// What the engine asks of a device.
#include "runtime/engine/Engine.h"
#include "artifact/Batch.h"
#include "runtime/cli/BenchReport.h"
#include "tests/harness/FakeDevice.h"
#include "tests/harness/SampleArtifact.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ingot::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using Ids = std::vector<uint32_t>;

template <class T>
std::vector<T> readArray(uint64_t address, size_t count) {
  const auto *first = reinterpret_cast<const T *>(address);
  return {first, first + count};
}

class EngineTest : public ::testing::Test {
protected:
  EngineTest() {
    // Each logit of a row is the row's token, but for token 7, whose logits are infinite.
    device.kernel = [this](const std::string &name, const FakeDevice::Arguments &arguments) {
      if (name != "model")
        return;
      rows = readArray<batch::TokenRow>(arguments[Rows], arguments[Tokens]);
      starts = readArray<int32_t>(arguments[Starts], arguments[Sequences] + 1);
      auto *logits = reinterpret_cast<float *>(arguments[Logits]);
      for (int32_t row : readArray<int32_t>(arguments[OutputRows], arguments[Outputs])) {
        int32_t token = rows.at(row).token;
        logits = std::fill_n(logits, sampleVocabulary, token == 7 ? INFINITY : token);
      }
    };
  }

  Result<Engine> load(const Capacity &capacity = {8, 5, 8, {16}}, const HeaderEdit &edit = {}) {
    must(writeSample(file.path, edit));
    artifact = must(artifact::Reader::open(file.path));
    return Engine::load(artifact, 0, device, capacity);
  }

  static std::vector<float> tokensOf(const StepResult &result) {
    std::vector<float> tokens;
    for (size_t index = 0; index < result.logits.size(); index += sampleVocabulary)
      tokens.push_back(result.logits[index]);
    return tokens;
  }

  /// Decodes the tokens, each in a sequence of its own.
  static Result<StepResult> decode(Engine &engine, const Ids &tokens, bool useGraph = true) {
    std::vector<SequenceStep> sequences;
    sequences.reserve(tokens.size());
    for (int32_t slot = 0; slot < std::ssize(tokens); ++slot)
      sequences.push_back({slot, 9, std::span(tokens).subspan(slot, 1), {}, 1});
    return engine.step(sequences, {}, {.useGraph = useGraph});
  }

  FakeDevice device;
  TemporaryFile file;
  artifact::Reader artifact;
  std::vector<batch::TokenRow> rows;
  std::vector<int32_t> starts;
};

TEST_F(EngineTest, LoadUploadsTheWeightsAndLeavesThePoolAlone) {
  Engine engine = must(load());
  const DeviceMemory &memory = engine.memory();
  driver::DeviceAddress weight = engine.ranks()[0]->executor.weights()[0].address();
  EXPECT_EQ(readArray<uint8_t>(weight, sampleWeightBytes).back(), 299 % 256);
  EXPECT_THAT(device.uploads, ElementsAre(FieldsAre(weight, sampleWeightBytes),
                                          FieldsAre(memory.pageTables[0].device.address(), 320)));
  EXPECT_THAT(readArray<Page>(memory.pageTables[0].device.address(), 80),
              ::testing::Each(absentPage));
}

TEST_F(EngineTest, StepLaysSequencesEndToEnd) {
  Engine engine = must(load());
  Ids first = {1, 2, 3};
  Ids last = {4, 5};
  std::vector<Span> spans = {{10, 12}};
  std::vector<SequenceStep> sequences = {{3, 10, first, spans, 2}, {0, 4}, {1, 0, last, {}, 1}};
  StepResult result = must(engine.step(sequences, {}));
  EXPECT_EQ(result.prepared->variant().name, "prefill");
  EXPECT_THAT(rows, ElementsAre(FieldsAre(1, 10, 3, 10, 12, -1), FieldsAre(2, 11, 3, 10, 12, -1),
                                FieldsAre(3, 12, 3, 0, 0, -1), FieldsAre(4, 0, 1, 0, 0, -1),
                                FieldsAre(5, 1, 1, 0, 0, -1)));
  EXPECT_THAT(starts, ElementsAre(0, 3, 3, 5));
  EXPECT_THAT(tokensOf(result), ElementsAre(2, 3, 5));
}

TEST_F(EngineTest, DecodeReplaysOneGraphForEachBucket) {
  Engine engine = must(load());
  EXPECT_THAT(tokensOf(must(decode(engine, {1, 2, 3, 4}))), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(tokensOf(must(decode(engine, {6, 5, 4}))), ElementsAre(6, 5, 4));
  EXPECT_THAT(starts, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(rows.at(3).position, batch::paddingPosition);
  EXPECT_EQ(device.graphs.size(), 1);
  EXPECT_THAT(tokensOf(must(decode(engine, {2}))), ElementsAre(2));
  EXPECT_EQ(device.graphs.size(), 2);

  EXPECT_FALSE(must(decode(engine, {1, 2, 3, 4, 5})).replayedGraph);
  EXPECT_FALSE(must(decode(engine, {1, 2}, /*useGraph=*/false)).replayedGraph);
  EXPECT_EQ(device.graphs.size(), 2);
}

TEST_F(EngineTest, MemoryIsPlannedForThePadding) {
  Engine engine = must(load({3, 3, 3, {4}}));
  EXPECT_THAT(tokensOf(must(decode(engine, {1, 2, 3}))), ElementsAre(1, 2, 3));
  EXPECT_GE(engine.memory().tokenRows.device.size, 4 * sizeof(batch::TokenRow));
  EXPECT_GE(engine.memory().sequenceStarts.device.size, 5 * sizeof(int32_t));
  EXPECT_GE(engine.memory().logits.device.size, 4 * sizeof(float) * sampleVocabulary);
}

TEST_F(EngineTest, OnlyChangedPageTableEntriesAreCopied) {
  Engine engine = must(load());
  KvCache cache(*engine.program().decoder, engine.poolPages(), 1, PageOrder::Descending);
  driver::DeviceAddress table = engine.memory().pageTables[0].device.address();
  auto tableBytesCopied = [&](const Ids &tokens) {
    device.uploads.clear();
    SequenceStep sequence{0, cache.length(0), tokens, {}, 1};
    EXPECT_TRUE(cache.extend(0, std::ssize(tokens)));
    must(engine.step({&sequence, 1}, cache.takeEdits()));
    size_t total = 0;
    for (auto [address, bytes] : device.uploads)
      total += address - table < engine.memory().pageTables[0].device.size ? bytes : 0;
    return total;
  };
  EXPECT_EQ(tableBytesCopied(Ids(7, 1)), 8);
  EXPECT_EQ(tableBytesCopied({1}), 0);
  EXPECT_EQ(tableBytesCopied({1}), 4);
  EXPECT_THAT(readArray<Page>(table, 4), ElementsAre(15, 14, 13, absentPage));
}

TEST_F(EngineTest, OnlyTheRowsOfASteadyStepAreCopied) {
  Engine engine = must(load());
  must(decode(engine, {1, 2, 3}));
  device.uploads.clear();
  EXPECT_THAT(tokensOf(must(decode(engine, {4, 5, 6}))), ElementsAre(4, 5, 6));
  EXPECT_THAT(device.uploads, ElementsAre(FieldsAre(engine.memory().tokenRows.device.address(),
                                                    4 * sizeof(batch::TokenRow))));
  EXPECT_THAT(tokensOf(must(decode(engine, {1, 2, 3, 4}))), ElementsAre(1, 2, 3, 4));
}

TEST_F(EngineTest, EmptyGridIsNotLaunched) {
  Engine engine = must(load());
  Ids tokens = {1, 2};
  must(engine.step(std::vector<SequenceStep>{{0, 0, tokens}}, {}));
  EXPECT_THAT(device.launched, ElementsAre("model"));
}

TEST_F(EngineTest, IllegalLaunchIsRefusedBeforeAnyRuns) {
  Engine engine = must(load({8, 5, 8, {16}}, [](schema::HeaderT &header) {
    variantOf(header, 0).launches[1]->grid[1] = expression("65534 tokens +");
    variantOf(header, 1).launches[0]->arguments[Weight]->value = expression("301");
  }));
  EXPECT_THAT(errorOf(decode(engine, {1, 2})),
              AllOf(HasSubstr("kernel head"), HasSubstr("65536 workgroups in y")));
  EXPECT_THAT(errorOf(decode(engine, {1, 2, 3, 4, 5})), HasSubstr("301 is outside its Weight"));
  EXPECT_THAT(device.launched, ElementsAre());
  EXPECT_EQ(errorOf(decode(engine, {1})), "no error");
}

TEST_F(EngineTest, BuffersAreBoundByName) {
  Engine engine = must(load({8, 5, 8, {16}}, [](schema::HeaderT &header) {
    auto &inputs = header.targets[0]->ranks[0]->entry_points[0]->inputs;
    std::ranges::reverse(inputs);
    for (auto &argument : variantOf(header, 0).launches[0]->arguments)
      if (argument->kind == schema::ArgumentKind::Input)
        argument->index = inputs.size() - 1 - argument->index;
  }));
  EXPECT_THAT(tokensOf(must(decode(engine, {3, 1}))), ElementsAre(3, 1));
}

TEST_F(EngineTest, UnknownNamesAreRefused) {
  auto errorWith = [&](const std::function<void(schema::EntryPointT &)> &edit) {
    return errorOf(load({8, 5, 8, {16}}, [&](schema::HeaderT &header) {
      edit(*header.targets[0]->ranks[0]->entry_points[0]);
    }));
  };
  EXPECT_THAT(errorWith([](auto &entry) { entry.inputs.back()->name = "pool.1"; }),
              HasSubstr("unknown buffer 'pool.1'"));
  EXPECT_THAT(errorWith([](auto &entry) { entry.dimensions.back() = "beams"; }),
              HasSubstr("unknown dimension 'beams'"));
}

TEST_F(EngineTest, BadStepsAreRefused) {
  Engine engine = must(load());
  Ids two = {1, 2};
  auto errorFor = [&](const std::vector<SequenceStep> &sequences) {
    return errorOf(engine.step(sequences, {}));
  };
  EXPECT_THAT(errorOf(decode(engine, {8})), HasSubstr("token 8 is outside"));
  EXPECT_THAT(errorFor({{0, 63, two}}), HasSubstr("context of 64"));
  EXPECT_THAT(errorFor({{5, 0, two}}), HasSubstr("slot 5"));
  EXPECT_THAT(errorFor({{1, 0, two}, {1, 2, two}}), HasSubstr("slot 1"));
  EXPECT_THAT(errorFor({{0, 0, two, {}, 3}}), HasSubstr("3 rows of logits"));
  EXPECT_THAT(errorFor({{.tokens = std::span(two).first(1), .takesPick = true}}),
              HasSubstr("draws none"));
  EXPECT_THAT(errorFor({{0, 0, Ids(9, 1)}}), HasSubstr("planned for 8"));
  EXPECT_THAT(errorOf(engine.step({}, std::vector<PageTableEdit>{{0, 0, 0, 16}})),
              HasSubstr("page 16 is outside"));
}

TEST_F(EngineTest, InfiniteLogitsAreAnError) {
  Engine engine = must(load());
  Ids tokens = {1, 2, 7, 3};
  EXPECT_THAT(errorOf(engine.step(std::vector<SequenceStep>{{0, 0, tokens, {}, 3}}, {})),
              HasSubstr("position 2 are not finite"));
}

TEST_F(EngineTest, ModelThatDoesNotFitIsRefusedBeforeAnyUpload) {
  device.freeBytes = 40 << 10;
  EXPECT_THAT(errorOf(load()), AllOf(ContainsRegex("needs 65\\.[0-9] KiB, and 40.0 KiB is free"),
                                     HasSubstr("--quantize"), HasSubstr("-ctk"), HasSubstr("-ub")));
  EXPECT_THAT(device.uploads, ElementsAre());
}

TEST_F(EngineTest, PoolShrinksToTheFreeMemory) {
  device.freeBytes = 40 << 10;
  EXPECT_THAT(must(load({8, 1, 1, {16}, {2}})).memory().plan.cache.poolPages, ElementsAre(9));
  EXPECT_THAT(errorOf(load({8, 1, 1, {16}, {10}})), HasSubstr("does not fit"));
}

TEST_F(EngineTest, PoolShrinksWhenALargeAllocationFails) {
  device.largestAllocation = 5 * samplePageBytes;
  EXPECT_THAT(must(load({8, 1, 1, {16}, {2}})).memory().plan.cache.poolPages,
              ElementsAre(AllOf(::testing::Ge(2), ::testing::Le(5))));
  EXPECT_THAT(errorOf(load({8, 1, 1, {16}, {6}})),
              HasSubstr("1.00 GiB is free, but an allocation failed"));
}

TEST_F(EngineTest, BenchmarkTimesEachCaseAtItsDepth) {
  Engine engine = must(load({8, 1, 1, {16}}, [](schema::HeaderT &header) {
    *header.weights[0]->data = {0, sampleWeightBytes, 0};
  }));
  std::vector<BenchmarkCase> cases = {{true, 12, 0}, {false, 2, 10}};
  auto results = must(runBenchmark(engine, cases, {.stepTokens = 8, .repetitions = 3}));
  EXPECT_EQ(rows.at(0).position, 11);

  EXPECT_EQ(results[0].tokensPerSecond.size(), 3);
  EXPECT_EQ(results[0].floatOperations, 2 * 12 * 1000);
  EXPECT_EQ(results[1].bytes, 2 * sampleWeightBytes + (11 + 12) * 1024);
  ASSERT_EQ(results[0].kernels.size(), 2);
  EXPECT_EQ(results[0].kernels[0].launches, 2);
  EXPECT_EQ(results[0].kernels[1].launches, 1);
  EXPECT_NEAR(results[0].kernels[0].seconds, 0.002, 1e-9);
}

TEST(BenchReport, SharesComeFromTheMedianAndTheCard) {
  schema::HeaderT header;
  schema::TargetT target;
  target.card = std::make_unique<schema::CardT>();
  target.card->gigabytes_per_second = 1000;
  target.card->f16_tops = 100;
  target.card->int8_tops = 200;
  driver::DeviceInfo device;
  BenchmarkSettings settings;
  // A run takes 2 s at the median. At peak its bytes would take 1.2 s, and its operations 0.2 s.
  std::vector<BenchmarkResult> results = {{.test = {false, 128, 0},
                                           .tokensPerSecond = {10, 60, 68, 70},
                                           .seconds = {1.8, 1.9, 2.1, 12.8},
                                           .bytes = 1.2e12,
                                           .floatOperations = 1e13,
                                           .int8Operations = 2e13}};
  cli::BenchReport report{header, target, device, settings, results};
  EXPECT_THAT(report.asText(), ContainsRegex("tg128 +64.0 +10.0 +70.0 +600.0 +60.0% +15.0 +10.0%"));
  device.memoryBytesPerSecond = 2e12;
  EXPECT_THAT(report.asJson(), HasSubstr(R"("bandwidth_share": 0.3,)"));
}

} // namespace
} // namespace ingot::testing
