#include "runtime/engine/Benchmark.h"

#include "artifact/Expression.h"
#include "artifact/Validation.h"
#include "runtime/engine/SequenceRunner.h"
#include "runtime/scheduler/StepPlanner.h"
#include "support/Progress.h"

#include <chrono>
#include <random>
#include <set>

namespace ingot {

std::string BenchmarkCase::name() const {
  return fmt::format("{}{}{}", isPrompt ? "pp" : "tg", tokens,
                     depth == 0 ? "" : fmt::format(" @ d{}", depth));
}

double BenchmarkResult::medianTokensPerSecond() const {
  size_t count = tokensPerSecond.size();
  return (tokensPerSecond[(count - 1) / 2] + tokensPerSecond[count / 2]) / 2;
}

namespace {

/// The lengths of a case's steps.
struct Schedule {
  std::vector<int64_t> untimed;
  std::vector<int64_t> timed;
};

Result<Schedule> schedule(const schema::DecoderT &decoder, const BenchmarkCase &test,
                          int64_t stepTokens) {
  int64_t length = test.depth + test.tokens;
  if (length > decoder.context_length)
    return fail("{} needs {} tokens, and the context holds {}; lower -p, -n or -d", test.name(),
                length, decoder.context_length);
  Schedule steps;
  if (test.depth > 0) {
    INGOT_ASSIGN(StepPlanner planner, StepPlanner::create(decoder, test.depth));
    INGOT_ASSIGN(steps.untimed, planner.steps(0, stepTokens));
  }
  INGOT_ASSIGN(StepPlanner planner, StepPlanner::create(decoder, length));
  INGOT_ASSIGN(steps.timed, planner.steps(test.depth, test.isPrompt ? stepTokens : 1));
  if (!planner.mayCut(test.depth) || (!test.isPrompt && std::ranges::max(steps.timed) > 1))
    return fail("cannot run {}: the model's mask sees the future at those positions", test.name());
  return steps;
}

/// Runs one case.
class Measurement {
public:
  Measurement(Engine &engine, SequenceRunner &runner, const BenchmarkCase &test, Schedule steps,
              const BenchmarkSettings &settings)
      : engine(engine), device(engine.device()), runner(runner), settings(settings),
        steps(std::move(steps)), tokens(test.depth + test.tokens), result{.test = test} {
    // NOLINTNEXTLINE(bugprone-random-generator-seed): benchmarks should repeat.
    std::mt19937 random;
    for (uint32_t &token : tokens)
      token = random() % engine.program().decoder->vocabulary_size;
    options.useGraph = settings.useGraph;
    // Random weights may overflow, which changes no kernel's speed.
    options.checkFinite =
        std::ranges::none_of(engine.program().header->weights,
                             [](const auto &weight) { return artifact::isSynthetic(*weight); });
  }

  Result<BenchmarkResult> run() {
    runner.rewind(0);
    if (device.info().simulated) {
      INGOT_TRY(count());
    } else {
      INGOT_TRY(time());
      INGOT_TRY(timeKernels());
    }
    return result;
  }

private:
  using AfterStep = std::function<Status(const StepPlan &)>;

  Result<StepResult> step(int64_t count, int64_t logitRows, const StepOptions &stepOptions) {
    return runner.step(std::span(tokens).subspan(runner.length(), count), {}, logitRows,
                       stepOptions);
  }

  Status fillToDepth() {
    runner.rewind(std::min(runner.length(), result.test.depth));
    if (runner.length() == result.test.depth)
      return {};
    Progress progress("filling the cache", result.test.depth);
    for (int64_t count : steps.untimed) {
      INGOT_TRY(step(count, 0, options));
      progress.advance(count);
    }
    return {};
  }

  Status runSteps(const StepOptions &stepOptions, const AfterStep &afterStep) {
    for (int64_t count : steps.timed) {
      bool wantsLogits = !result.test.isPrompt || runner.length() + count == std::ssize(tokens);
      INGOT_ASSIGN(StepResult done, step(count, wantsLogits, stepOptions));
      if (afterStep)
        INGOT_TRY(afterStep(*done.plan));
    }
    return {};
  }

  KernelProfile &profileOf(const schema::KernelT *kernel) {
    auto found = std::ranges::find(result.kernels, kernel, &KernelProfile::kernel);
    return found != result.kernels.end() ? *found : result.kernels.emplace_back(kernel);
  }

  /// Adds what the step that has just run could not have done without.
  Status addWork(const StepPlan &plan) {
    std::set<uint32_t> weights;
    for (const PlannedLaunch &planned : plan.launches) {
      if (planned.skipped)
        continue;
      ++profileOf(planned.kernel).launches;
      const schema::LaunchT &launch = *planned.launch;
      INGOT_ASSIGN(int64_t multiplyAdds,
                   artifact::evaluate(launch.multiply_adds.get(), plan.dimensions));
      (launch.multiplies_int8 ? result.int8Operations : result.floatOperations) +=
          2.0 * multiplyAdds;
      for (const auto &argument : launch.arguments)
        if (planned.kernel->role == "linear" && argument->kind == schema::ArgumentKind::Weight)
          weights.insert(argument->index);
    }
    for (uint32_t weight : weights)
      result.bytes += engine.memory().plan.weights[weight];
    for (const auto &group : engine.program().decoder->cache_groups) {
      int64_t live = runner.length();
      if (group->keep_last)
        live = std::min(live, plan.shape.tokens - 1 + group->keep_first + *group->keep_last);
      result.bytes += static_cast<double>(group->page_bytes) / group->page_tokens * live;
    }
    return {};
  }

  Status count() {
    INGOT_TRY(fillToDepth());
    INGOT_TRY(device.takeCounters());
    Progress progress(result.test.name(), result.test.tokens);
    return runSteps(options, [&](const StepPlan &plan) -> Status {
      INGOT_TRY(addWork(plan));
      INGOT_ASSIGN(auto launches, takeCounts(engine, plan));
      for (const CountedLaunch &launch : launches)
        profileOf(launch.kernel).counts += *launch.counts;
      progress.advance(plan.shape.tokens);
      return {};
    });
  }

  Status time() {
    Progress progress(result.test.name(), settings.repetitions);
    // The warm-up raises the clocks and records the graph.
    INGOT_TRY(fillToDepth());
    INGOT_TRY(runSteps(options, [&](const StepPlan &plan) { return addWork(plan); }));
    for (int64_t repetition = 0; repetition < settings.repetitions; ++repetition) {
      INGOT_TRY(fillToDepth());
      auto start = std::chrono::steady_clock::now();
      INGOT_TRY(runSteps(options, nullptr));
      std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      result.tokensPerSecond.push_back(result.test.tokens / elapsed.count());
      progress.advance();
    }
    std::ranges::sort(result.tokensPerSecond);
    return {};
  }

  Status timeKernels() {
    std::vector<driver::Event> events;
    for (const auto &variant : engine.program().entry->variants) {
      while (events.size() <= variant->launches.size()) {
        INGOT_ASSIGN(driver::Event event, device.createEvent());
        events.push_back(std::move(event));
      }
    }
    StepOptions observed = options;
    observed.observer = [&](const StepPlan &, size_t done) { return device.record(events[done]); };
    INGOT_TRY(fillToDepth());
    return runSteps(observed, [&](const StepPlan &plan) -> Status {
      for (size_t index = 0; index < plan.launches.size(); ++index) {
        if (plan.launches[index].skipped)
          continue;
        INGOT_ASSIGN(float elapsed, device.elapsedMilliseconds(events[index], events[index + 1]));
        profileOf(plan.launches[index].kernel).seconds += elapsed / 1e3;
      }
      return {};
    });
  }

  Engine &engine;
  driver::Device &device;
  SequenceRunner &runner;
  const BenchmarkSettings &settings;
  Schedule steps;
  std::vector<uint32_t> tokens;
  StepOptions options;
  BenchmarkResult result;
};

} // namespace

Result<Capacity> benchmarkCapacity(const schema::DecoderT &decoder,
                                   std::span<const BenchmarkCase> cases, int64_t stepTokens) {
  Capacity capacity;
  int64_t length = 1;
  for (const BenchmarkCase &test : cases) {
    INGOT_ASSIGN(Schedule steps, schedule(decoder, test, stepTokens));
    for (const auto *lengths : {&steps.untimed, &steps.timed})
      for (int64_t tokens : *lengths)
        capacity.tokens = std::max(capacity.tokens, tokens);
    length = std::max(length, test.depth + test.tokens);
  }
  capacity.poolPages = pagesNeeded(decoder, length, capacity.tokens);
  return capacity;
}

Result<std::vector<BenchmarkResult>> runBenchmark(Engine &engine,
                                                  std::span<const BenchmarkCase> cases,
                                                  const BenchmarkSettings &settings) {
  if (engine.device().info().simulated)
    INGOT_TRY(engine.device().enableCounters());
  SequenceRunner runner(engine, settings.pageOrder);
  std::vector<BenchmarkResult> results;
  for (const BenchmarkCase &test : cases) {
    INGOT_ASSIGN(Schedule steps, schedule(*engine.program().decoder, test, settings.stepTokens));
    INGOT_ASSIGN(auto result, Measurement(engine, runner, test, std::move(steps), settings).run());
    results.push_back(std::move(result));
  }
  return results;
}

} // namespace ingot
