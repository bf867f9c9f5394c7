// The service's threads, queue and endings, on a device whose model is a formula.
#include "runtime/batching/Service.h"
#include "artifact/Batch.h"
#include "runtime/memory/MemoryPlan.h"
#include "tests/harness/FakeDevice.h"
#include "tests/harness/SampleArtifact.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <future>
#include <list>
#include <semaphore>
#include <thread>

namespace ingot::testing {
namespace {

using namespace batching;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Ids = std::vector<uint32_t>;

constexpr uint32_t overflowingToken = 7;

/// The model's best token depends on the whole text. It is never the one that overflows.
uint32_t bestAfter(const Ids &text) {
  uint32_t hash = 0;
  for (uint32_t token : text)
    hash = (hash * 31 + token + 1) % 1009;
  return hash % overflowingToken;
}

Ids greedyReply(Ids text, size_t count) {
  for (size_t index = 0; index < count; ++index)
    text.push_back(bestAfter(text));
  return {text.end() - count, text.end()};
}

struct FailingDevice : FakeDevice {
  Status synchronize() override { return hasFailed ? fail("error 719") : Status(); }
  std::atomic<bool> hasFailed = false;
};

struct Reply {
  RequestId id = 0;
  Ids tokens;
  std::promise<Outcome> promise;

  Outcome wait() { return promise.get_future().get(); }
};

class ServiceTest : public ::testing::Test {
protected:
  ServiceTest() { device.freeBytes = 1000 * samplePageBytes; }

  void start(const ServiceOptions &options) {
    device.kernel = [this](const std::string &name, const FakeDevice::Arguments &arguments) {
      if (name == "model")
        runModel(arguments);
    };
    must(writeSample(file.path));
    artifact = must(artifact::Reader::open(file.path));
    service = must(Service::start(artifact, 0, device, options));
  }

  /// Keeps each token in its page, and reads a text back through its page table.
  void runModel(const FakeDevice::Arguments &arguments) {
    if (isGated) {
      entered.release();
      permitted.acquire();
    }
    std::span rows(reinterpret_cast<const batch::TokenRow *>(arguments[Rows]), arguments[Tokens]);
    auto placeOf = [&](int32_t slot, uint32_t position) {
      const auto *table = reinterpret_cast<const Page *>(arguments[Table]);
      return std::pair(table[(slot * sampleContext + position) / samplePageTokens],
                       position % samplePageTokens);
    };
    for (const batch::TokenRow &row : rows)
      if (row.position != batch::paddingPosition)
        pool[placeOf(row.slot, row.position)] = row.token;
    auto *logits = reinterpret_cast<float *>(arguments[Logits]);
    for (int32_t index :
         std::span(reinterpret_cast<const int32_t *>(arguments[OutputRows]), arguments[Outputs])) {
      Ids text;
      for (int32_t position = 0; position <= rows[index].position; ++position)
        text.push_back(pool[placeOf(rows[index].slot, position)]);
      std::fill_n(logits, sampleVocabulary, text.back() == overflowingToken ? NAN : 0);
      logits[bestAfter(text)] = 1;
      logits += sampleVocabulary;
    }
  }

  static Request greedy(Ids prompt, std::optional<int64_t> maxTokens) {
    return {.prompt = std::move(prompt), .maxTokens = maxTokens, .sampling = {.temperature = 0}};
  }

  void submit(Request request, Reply &reply) {
    request.onToken = [&reply, goesOn = request.onToken](const TokenEvent &event) {
      reply.tokens.push_back(event.token);
      return !goesOn || goesOn(event);
    };
    request.onFinish = [&reply](const Outcome &outcome) { reply.promise.set_value(outcome); };
    reply.id = service->submit({request}).value().front();
  }
  Reply &submit(Request request) {
    submit(std::move(request), replies.emplace_back());
    return replies.back();
  }

  std::optional<Refusal::Kind> refusalOf(std::vector<Request> requests) {
    auto ids = service->submit(std::move(requests));
    return ids ? std::nullopt : std::optional(ids.error().kind);
  }

  /// Lets the step under way end, and waits until the next has begun.
  void advance() {
    permitted.release();
    entered.acquire();
  }
  void openGate() {
    isGated = false;
    permitted.release();
  }

  FailingDevice device;
  TemporaryFile file;
  artifact::Reader artifact;
  std::map<std::pair<Page, uint32_t>, uint32_t> pool;
  std::atomic<bool> isGated = false;
  std::counting_semaphore<> entered{0};
  std::counting_semaphore<> permitted{0};
  std::list<Reply> replies;
  std::unique_ptr<Service> service;
};

TEST_F(ServiceTest, ClientsOutnumberThePoolAndAThirdLeave) {
  constexpr uint32_t clients = 64;
  start({.sequences = 32, .stepTokens = 8, .poolTokens = 8 * 32});
  std::vector<Reply> answers(clients);
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (uint32_t client = 0; client < clients; ++client)
    threads.emplace_back([&, client] {
      Ids prompt = {1, 2, 3, 4, client % 7, client / 7 % 7, client / 49};
      submit(greedy(prompt, 25), answers[client]);
      if (client % 3 == 0)
        service->cancel(answers[client].id);
      Outcome outcome = answers[client].wait();
      EXPECT_TRUE(outcome.reason == FinishReason::Length || client % 3 == 0);
      size_t count = outcome.reason == FinishReason::Length ? 25 : outcome.generatedTokens;
      EXPECT_EQ(answers[client].tokens, greedyReply(prompt, count));
    });
  threads.clear();
  service->drain();
  Metrics metrics = service->metrics();
  EXPECT_EQ(metrics.finishedRequests, clients);
  EXPECT_EQ(metrics.runningRequests + metrics.waitingRequests + metrics.pools[0].pagesInUse, 0);
}

TEST_F(ServiceTest, RequestsThatEachGrowToHalfThePoolAllFinish) {
  start({.sequences = 8, .poolTokens = 96});
  isGated = true;
  for (uint32_t index = 0; index < 8; ++index)
    submit(greedy({index % 4, index / 4}, 46));
  openGate();
  for (uint32_t index = 0; Reply &reply : replies) {
    EXPECT_EQ(reply.wait().reason, FinishReason::Length);
    EXPECT_EQ(reply.tokens, greedyReply({index % 4, index / 4}, 46));
    ++index;
  }
  EXPECT_GT(service->metrics().preemptions, 0);
  EXPECT_EQ(service->metrics().pools[0].pagesInUse, 0);
}

TEST_F(ServiceTest, CancelEndsWorkWithinAStepWhereverTheRequestIs) {
  start({.sequences = 1, .stepTokens = 4});
  isGated = true;
  Reply &reading = submit(greedy(Ids(40, 1), 9));
  entered.acquire();
  Reply &queued = submit(greedy({2}, 9));
  Reply &decoding = submit(greedy({3}, 9));
  service->cancel(queued.id);
  service->cancel(reading.id);
  advance();
  EXPECT_EQ(queued.wait().reason, FinishReason::Cancelled);
  EXPECT_EQ(reading.wait().reason, FinishReason::Cancelled);
  advance();
  service->cancel(decoding.id);
  openGate();
  EXPECT_EQ(decoding.wait().reason, FinishReason::Cancelled);
  Metrics metrics = service->metrics();
  EXPECT_EQ(metrics.stepTokens, 4 + 1 + 1);
  EXPECT_EQ(metrics.cancelledRequests, 3);
  EXPECT_EQ(metrics.pools[0].pagesInUse, 0);
}

TEST_F(ServiceTest, FullQueueRefusesAndDrainWaits) {
  start({.sequences = 1, .queueLimit = 2});
  isGated = true;
  submit(greedy({1}, 3));
  entered.acquire();
  submit(greedy({2}, 3));
  EXPECT_EQ(refusalOf({greedy({3}, 3), greedy({3}, 3)}), Refusal::Kind::QueueFull);
  submit(greedy({3}, 3));
  EXPECT_EQ(refusalOf({greedy({3}, 3)}), Refusal::Kind::QueueFull);
  // The device's thread is inside a step, and these do not wait for it.
  EXPECT_EQ(service->metrics().waitingRequests + service->metrics().runningRequests, 3);
  EXPECT_FALSE(service->fault());
  openGate();
  service->drain();
  for (const Reply &reply : replies)
    EXPECT_EQ(reply.tokens.size(), 3);
  EXPECT_EQ(refusalOf({greedy({3}, 3)}), Refusal::Kind::Unavailable);
}

TEST_F(ServiceTest, BadRequestsAreRefused) {
  start({.poolTokens = 32});
  EXPECT_EQ(service->longestSequence(), 32);
  EXPECT_EQ(refusalOf({greedy(Ids(32, 1), 1)}), Refusal::Kind::TooLong);
  EXPECT_EQ(refusalOf({greedy(Ids(32, 1), 0)}), std::nullopt);
  for (const Request &request : {greedy({}, 1), greedy({sampleVocabulary}, 1), greedy({1}, -1),
                                 Request{.prompt = {1, 2}, .spans = {{0, 2}}},
                                 Request{.prompt = {1}, .sampling = {.topP = 2}}})
    EXPECT_EQ(refusalOf({request}), Refusal::Kind::Invalid);
}

TEST_F(ServiceTest, EachEndingHasItsReason) {
  start({.poolTokens = 32});
  Outcome unlimited = submit(greedy({1, 2}, std::nullopt)).wait();
  EXPECT_EQ(unlimited.reason, FinishReason::Length);
  EXPECT_EQ(unlimited.generatedTokens, 30);

  Request ending = greedy({1, 2}, 9);
  ending.endTokens = {overflowingToken, bestAfter({1, 2})};
  EXPECT_EQ(submit(ending).wait().reason, FinishReason::EndToken);
  EXPECT_EQ(replies.back().tokens.size(), 1);

  Request stopping = greedy({1, 2}, 9);
  stopping.onToken = [](const TokenEvent &) { return false; };
  EXPECT_EQ(submit(stopping).wait().reason, FinishReason::Stopped);
  EXPECT_EQ(replies.back().tokens.size(), 1);
}

TEST_F(ServiceTest, ASoleCapacityIsAllThatIsTaken) {
  Capacity capacity{.tokens = 3, .poolPages = {2}};
  int64_t steps = 0;
  start({.soleCapacity = capacity, .onStep = [&](const StepReport &) { ++steps; }});
  MemoryPlan plan = must(planMemory(must(DecoderProgram::find(artifact.header(), 0)), capacity));
  EXPECT_EQ(service->memoryTaken().front().workingBytes, plan.workingBytes());
  EXPECT_EQ(service->memoryTaken().front().poolBytes, plan.cacheBytes());

  // The last token needs no page.
  Request request = greedy({1, 2, 3, 4}, std::nullopt);
  request.keepsSlot = true;
  EXPECT_EQ(submit(request).wait().reason, FinishReason::Length);
  EXPECT_EQ(replies.back().tokens, greedyReply({1, 2, 3, 4}, 2 * samplePageTokens - 3));
  EXPECT_EQ(steps, 2 + 2 * samplePageTokens - 4);
  request.prompt.resize(2 * samplePageTokens + 1);
  request.maxTokens = 0;
  EXPECT_EQ(refusalOf({request}), Refusal::Kind::TooLong);
}

TEST_F(ServiceTest, AStepThatExhaustsTheHostSaysSo) {
  start({.onStep = [](const StepReport &) { throw std::bad_alloc(); }});
  EXPECT_THAT(submit(greedy({1}, 2)).wait().error, HasSubstr("the host is out of memory"));
}

TEST_F(ServiceTest, APromptCanBeStoppedAndTakenUpAgain) {
  start({.stepTokens = 3});
  Request request = greedy(Ids(8, 1), 2);
  request.keepsSlot = true;
  request.onProgress = [](const batching::Progress &progress) { return progress.readTokens > 3; };
  EXPECT_EQ(submit(request).wait().reason, FinishReason::Stopped);
  EXPECT_THAT(replies.back().tokens, ElementsAre());
  EXPECT_EQ(submit(request).wait().cachedTokens, 3);
  EXPECT_EQ(replies.back().tokens, greedyReply(Ids(8, 1), 2));
}

TEST_F(ServiceTest, ScoresMayBeginInsideThePrompt) {
  start({});
  Request request = greedy({1, 2, 3, 4, 5}, 0);
  request.scoresPrompt = true;
  request.scoresFrom = 2;
  submit(request).wait();
  EXPECT_THAT(replies.back().tokens, ElementsAre(4, 5));
  request.scoresFrom = 5;
  EXPECT_EQ(refusalOf({request}), Refusal::Kind::Invalid);
}

TEST_F(ServiceTest, LogitsThatAreNotFiniteFailOnlyTheirRequest) {
  start({});
  Reply &sound = submit(greedy({1}, 40));
  Reply &overflowing = submit(greedy({1, overflowingToken}, 40));
  EXPECT_THAT(overflowing.wait().error, HasSubstr("position 1 are not finite"));
  EXPECT_THAT(overflowing.tokens, ElementsAre());
  EXPECT_EQ(sound.wait().reason, FinishReason::Length);
  EXPECT_FALSE(service->fault());
}

TEST_F(ServiceTest, DeviceFaultFailsEveryRequestAndYieldsNoToken) {
  start({.sequences = 1});
  device.hasFailed = isGated = true;
  submit(greedy({1}, 9));
  submit(greedy({2}, 9));
  openGate();
  for (Reply &reply : replies) {
    EXPECT_THAT(reply.wait().error, HasSubstr("error 719"));
    EXPECT_THAT(reply.tokens, ElementsAre());
  }
  EXPECT_TRUE(service->fault());
  EXPECT_EQ(refusalOf({greedy({3}, 3)}), Refusal::Kind::Unavailable);
}

TEST_F(ServiceTest, FilterDecidesWhatMayComeNext) {
  struct Script : TokenFilter {
    bool allows(uint32_t token) override { return !rest.empty() && token == rest.front(); }
    void accept(uint32_t) override { rest.erase(rest.begin()); }
    Ids rest = {5, 0, 3};
  };
  start({});
  Reply &reply = submit({.prompt = {1}, .filter = std::make_shared<Script>()});
  EXPECT_THAT(reply.wait().error, HasSubstr("no token"));
  EXPECT_THAT(reply.tokens, ElementsAre(5, 0, 3));
}

TEST_F(ServiceTest, PoolHoldsAContextForEachSequenceAndSomeForPrefixes) {
  for (auto [sequences, contexts] : {std::pair(1, 2), {4, 5}, {16, 20}}) {
    service.reset();
    start({.sequences = sequences, .stepTokens = 8});
    EXPECT_EQ(service->metrics().pools[0].pages * samplePageTokens, contexts * sampleContext);
  }
}

TEST_F(ServiceTest, PoolThatDoesNotFitLeavesTheDesktopAnEighth) {
  device.description.memoryBytes = device.freeBytes = 200 * samplePageBytes;
  start({.stepTokens = 8});
  MemoryTaken taken = service->memoryTaken().front();
  uint64_t total = taken.weightBytes + taken.poolBytes + taken.workingBytes;
  EXPECT_LE(total, 175 * samplePageBytes);
  EXPECT_GT(total, 174 * samplePageBytes);
}

TEST_F(ServiceTest, PoolOfAnIntegratedGpuTakesHalfOfWhatTheHostCanSpare) {
  start({});
  DecoderProgram program = must(DecoderProgram::find(artifact.header(), 0));
  Capacity capacity{.poolPages = {10000}, .leastPoolPages = {16}};
  driver::DeviceInfo gpu{.integrated = true};
  auto pagesWith = [&](std::optional<uint64_t> hostBytes) {
    uint64_t budget = must(planBudget(program, capacity, gpu, 1600 * samplePageBytes, hostBytes));
    return must(planMemoryWithin(program, capacity, budget)).cache.poolPages[0];
  };
  EXPECT_NEAR(pagesWith(std::nullopt), 1500, 1);
  EXPECT_NEAR(pagesWith(216 * samplePageBytes), 116, 1);
  EXPECT_EQ(pagesWith(0), 16);
}

TEST(Capacity, SnapshotsShrinkWithThePools) {
  schema::DecoderT decoder;
  decoder.state_bytes = 100;
  decoder.cache_groups.emplace_back(std::make_unique<schema::CacheGroupT>())->page_bytes = 10;
  Capacity capacity{.poolPages = {300}, .snapshots = 16};
  EXPECT_EQ(snapshotsBeside(decoder, capacity, {300}), 16);
  EXPECT_EQ(snapshotsBeside(decoder, capacity, {200}), 5);
  EXPECT_EQ(snapshotsBeside(decoder, capacity, {1}), 2);
}

TEST_F(ServiceTest, BatchBeyondTheDecodeVariantsGetsAGraphOnceItLasts) {
  start({.sequences = 6});
  ASSERT_EQ(refusalOf(std::vector(6, greedy({1, 2}, 20))), std::nullopt);
  service->drain();
  EXPECT_EQ(device.graphs.size(), 1);
}

} // namespace
} // namespace ingot::testing
