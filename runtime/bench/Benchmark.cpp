#include "runtime/bench/Benchmark.h"

#include "artifact/Batch.h"
#include "artifact/Expression.h"
#include "artifact/Validation.h"
#include "runtime/bench/RandomRoutes.h"
#include "runtime/bench/SampledRounds.h"
#include "runtime/decoder/LaunchWork.h"
#include "runtime/scheduler/PromptCutter.h"
#include "support/Progress.h"

#include <chrono>
#include <map>
#include <random>

namespace ingot {

std::string BenchmarkCase::name() const {
  return fmt::format("{}{}{}{}{}", isPrompt ? "pp" : "tg", tokens,
                     drafts == 0 ? "" : fmt::format("+{}", drafts),
                     sequences == 1 ? "" : fmt::format(" x{}", sequences),
                     depth == 0 ? "" : fmt::format(" @ d{}", depth));
}

static double medianOf(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double BenchmarkResult::medianTokensPerSecond() const { return medianOf(tokensPerSecond); }

double BenchmarkResult::medianSeconds() const { return medianOf(seconds); }

namespace {

/// The lengths of a case's steps.
struct Schedule {
  std::vector<int64_t> untimed;
  std::vector<int64_t> timed;
};

Result<Schedule> schedule(const schema::DecoderT &decoder, const BenchmarkCase &test,
                          int64_t stepTokens) {
  int64_t length = test.length();
  if (length > decoder.context_length)
    return fail("{} needs {} tokens, and the context holds {}; lower -p, -n or -d", test.name(),
                length, decoder.context_length);
  Schedule steps;
  if (test.depth > 0) {
    INGOT_ASSIGN(PromptCutter cutter, PromptCutter::create(decoder, test.depth));
    INGOT_ASSIGN(steps.untimed, cutter.steps(0, stepTokens));
  }
  INGOT_ASSIGN(PromptCutter cutter, PromptCutter::create(decoder, length));
  INGOT_ASSIGN(steps.timed, cutter.steps(test.depth, test.isPrompt ? stepTokens : 1));
  if (!cutter.mayCut(test.depth) || (!test.isPrompt && std::ranges::max(steps.timed) > 1))
    return fail("cannot run {}: the model's mask sees the future at those positions", test.name());
  return steps;
}

/// Runs one case.
class Measurement {
public:
  Measurement(Engine &engine, KvCache &cache, const BenchmarkCase &test, Schedule steps,
              const BenchmarkSettings &settings)
      : engine(engine), device(engine.device()), cache(cache), settings(settings),
        steps(std::move(steps)), tokens(test.length() + test.sequences), result{.test = test} {
    // NOLINTNEXTLINE(bugprone-random-generator-seed): benchmarks should repeat.
    std::mt19937 random;
    for (uint32_t &token : tokens)
      token = random() % engine.program().decoder->vocabulary_size;
    options.useGraph = settings.useGraph;
    options.stages.follows = test.drafts > 0;
    if (settings.sample)
      options.observer = routeAtRandom(engine);
    // Random weights may overflow, which changes no kernel's speed.
    options.checkFinite =
        !settings.sample &&
        std::ranges::none_of(engine.program().header->weights,
                             [](const auto &weight) { return artifact::isSynthetic(*weight); });
  }

  Result<BenchmarkResult> run() {
    for (int32_t slot = 0; slot < engine.capacity().sequences; ++slot)
      cache.clear(slot);
    if (device.info().simulated) {
      INGOT_TRY(count());
    } else {
      INGOT_TRY(time());
      INGOT_TRY(timeKernels());
    }
    return result;
  }

private:
  using AfterStep = std::function<Status(const StepResult &)>;

  int64_t length() const { return cache.length(0); }

  Status extend(int32_t slot, int64_t count) {
    if (!cache.extend(slot, count))
      return fail("the KV cache has no room for {}", result.test.name());
    return {};
  }

  /// Appends `count` tokens to each of the sequences in slots [first, end).
  Result<StepResult> step(int32_t first, int32_t end, int64_t count, int64_t logitRows,
                          const StepOptions &stepOptions) {
    std::vector<SequenceStep> sequences;
    for (int32_t slot = first; slot < end; ++slot) {
      int64_t position = cache.length(slot);
      INGOT_TRY(extend(slot, count));
      sequences.push_back({.slot = slot,
                           .position = position,
                           .tokens = std::span(tokens).subspan(position + slot, count),
                           .logitRows = logitRows});
    }
    return engine.step(sequences, cache.takeEdits(), stepOptions);
  }

  Status fillToDepth() {
    int64_t depth = result.test.depth;
    std::optional<Progress> progress;
    for (int32_t slot = 0; slot < result.test.sequences; ++slot) {
      // What is drafted depends on a state, which cannot be taken back.
      if (result.test.drafts == 0 && cache.length(slot) >= depth && cache.truncate(slot, depth))
        continue;
      cache.clear(slot);
      if (!progress)
        progress.emplace("filling the cache", depth * result.test.sequences);
      for (int64_t count : steps.untimed) {
        if (settings.sample)
          INGOT_TRY(extend(slot, count));
        else
          INGOT_TRY(step(slot, slot + 1, count, 0, options));
        progress->advance(count);
      }
    }
    return {};
  }

  Status runRounds(int64_t count, const StepOptions &stepOptions, const AfterStep &afterStep) {
    std::vector<std::vector<uint32_t>> texts(result.test.sequences);
    for (size_t slot = 0; slot < texts.size(); ++slot)
      std::copy_n(&tokens[slot], length() + 1, std::back_inserter(texts[slot]));
    SampledRounds rounds(engine, cache, std::move(texts));
    for (int64_t round = 0; round < count; ++round) {
      INGOT_ASSIGN(StepResult done, rounds.run(result.test.drafts, stepOptions));
      if (afterStep)
        INGOT_TRY(afterStep(done));
    }
    if (!settings.sample) {
      result.draftTokens = rounds.draftTokens;
      result.acceptedTokens = rounds.acceptedTokens;
    }
    return {};
  }

  Status runSteps(const StepOptions &stepOptions, const AfterStep &afterStep) {
    const BenchmarkCase &test = result.test;
    if (test.drafts > 0)
      return runRounds(test.rounds(), stepOptions, afterStep);
    for (int64_t count : steps.timed) {
      bool wantsLogits = !test.isPrompt || length() + count == test.depth + test.tokens;
      INGOT_ASSIGN(StepResult done, step(0, test.sequences, count, wantsLogits, stepOptions));
      if (afterStep)
        INGOT_TRY(afterStep(done));
    }
    return {};
  }

  KernelProfile &profileOf(const schema::KernelT *kernel) {
    auto found = std::ranges::find(result.kernels, kernel, &KernelProfile::kernel);
    return found != result.kernels.end() ? *found : result.kernels.emplace_back(kernel);
  }

  /// What the step that has just run must read of a group's pages, over all its layers.
  double liveCacheBytes(size_t index, uint64_t pageBytes, const PreparedStep &prepared) const {
    const schema::CacheGroupT &group = *engine.program().decoder->cache_groups[index];
    int64_t live = length();
    if (group.keep_last)
      live =
          std::min(live, prepared.shape.sequenceTokens - 1 + group.keep_first + *group.keep_last);
    return static_cast<double>(pageBytes) / group.page_tokens * live * result.test.sequences;
  }

  Status addWork(const exec::Call &call, const StepShape &shape, int64_t times) {
    std::map<uint32_t, double> weightBytes;
    for (const exec::Launch &planned : call.launches) {
      if (!planned.runsKernel())
        continue;
      const schema::LaunchT &launch = *planned.source;
      INGOT_ASSIGN(int64_t multiplyAdds,
                   artifact::evaluate(launch.multiply_adds.get(), call.dimensions));
      KernelProfile &profile = profileOf(planned.kernel);
      profile.launches += times;
      profile.multiplyAdds += static_cast<double>(multiplyAdds) * times;
      (launch.multiplies_int8 ? result.int8Operations : result.floatOperations) +=
          2.0 * multiplyAdds * times;
      if (planned.kernel->role == "linear")
        forEachWeightRead(*engine.program().header, launch, multiplyAdds, shape,
                          [&](uint32_t weight, double bytes) { weightBytes[weight] = bytes; });
    }
    for (auto [weight, bytes] : weightBytes)
      result.bytes += bytes * times;
    return {};
  }

  /// Adds what the step that has just run could not have done without.
  Status addWork(const StepResult &step, int64_t times = 1) {
    const PreparedStep &prepared = *step.prepared;
    const DecoderProgram &program = engine.program();
    result.replayedGraphs &= step.suitsGraph;
    for (const exec::Call *call : engine.ranks().front()->latestCalls()) {
      StepShape shape = prepared.shape;
      if (call->entry == program.drafter.entry)
        shape = DraftPasses(*program.decoder->drafter, shape).shape;
      INGOT_TRY(addWork(*call, shape, times));
    }
    result.bytes +=
        static_cast<double>(engine.program().stateBytes) * prepared.shape.sequences * times;
    for (size_t group = 0; group < engine.poolPages().size(); ++group)
      result.bytes += liveCacheBytes(group, engine.program().pageBytes[group], prepared) * times;
    return {};
  }

  static bool takesInput(const CountedLaunch &counted, std::string_view name) {
    return std::ranges::any_of(counted.launch->arguments, [&](const auto &argument) {
      return argument->kind == schema::ArgumentKind::Input &&
             counted.entry->inputs[argument->index]->name == name;
    });
  }

  /// Activations count only in a kernel that reads little else.
  double memoryBytesOf(const CountedLaunch &counted, const Counts &counts,
                       const PreparedStep &prepared) const {
    const schema::DecoderT &decoder = *engine.program().decoder;
    auto cacheBytes = static_cast<double>(counts.cache.total());
    for (size_t group = 0; group < decoder.cache_groups.size(); ++group) {
      if (!takesInput(counted, nameInGroup(batch::poolPrefix, group)))
        continue;
      auto layers = std::ranges::count_if(
          decoder.layers, [&](const auto &layer) { return layer->cache_group == group; });
      uint64_t ofAllLayers = decoder.split == schema::Split::Layers
                                 ? decoder.cache_groups[group]->page_bytes
                                 : engine.program().pageBytes[group];
      double live = liveCacheBytes(group, ofAllLayers, prepared) / std::max<double>(layers, 1);
      if (const DecoderProgram &program = engine.program(); counted.entry != program.model.entry) {
        uint64_t ofDrafter = program.pageBytesWithDrafter[group] - program.pageBytes[group];
        live = std::max(live, liveCacheBytes(group, ofDrafter, prepared));
      }
      cacheBytes = std::min(cacheBytes, live);
    }
    bool streams = counted.kernel->role == "linear" || cacheBytes > 0;
    return cacheBytes + counted.distinctWeightBytes + (streams ? 0 : counts.other.total());
  }

  Status addCounts(const StepResult &step, int64_t times) {
    INGOT_TRY(addWork(step, times));
    INGOT_ASSIGN(auto launches, takeCounts(*engine.ranks().front()));
    for (const CountedLaunch &launch : launches) {
      KernelProfile &profile = profileOf(launch.kernel);
      profile.counts.add(*launch.counts, times);
      profile.meetings += launch.counts->hasAtomics() ? times : 0;
      profile.issueTime += launch.costs.issueTime * times;
      profile.modelledSeconds += launch.costs.modelledSeconds * times;
      profile.waitSeconds.add(launch.costs.waits, launch.costs.modelledSeconds * times);
      profile.memoryBytes += memoryBytesOf(launch, *launch.counts, *step.prepared) * times;
      if (launch.costs.cycles.issue >= profile.largest.cycles.issue)
        profile.largest = launch.costs;
    }
    return {};
  }

  /// The step in the middle stands for them all.
  Status countOneDecodeStep() {
    const BenchmarkCase &test = result.test;
    for (int64_t skipped = 0; skipped < (test.rounds() - 1) / 2; ++skipped)
      for (int32_t slot = 0; slot < test.sequences; ++slot)
        INGOT_TRY(extend(slot, 1 + test.drafts));
    if (test.drafts > 0)
      return runRounds(1, options,
                       [&](const StepResult &done) { return addCounts(done, test.rounds()); });
    INGOT_ASSIGN(StepResult done, step(0, test.sequences, 1, 1, options));
    return addCounts(done, test.tokens);
  }

  Status count() {
    INGOT_TRY(fillToDepth());
    INGOT_TRY(device.takeCounters());
    if (settings.sample && !result.test.isPrompt)
      return countOneDecodeStep();
    Progress progress(result.test.name(), result.test.length() - result.test.depth);
    return runSteps(options, [&](const StepResult &done) {
      progress.advance(done.prepared->shape.sequenceTokens);
      return addCounts(done, 1);
    });
  }

  Status time() {
    Progress progress(result.test.name(), settings.repetitions);
    // The warm-up raises the clocks and records the graph.
    INGOT_TRY(fillToDepth());
    INGOT_TRY(runSteps(options, [&](const StepResult &done) { return addWork(done); }));
    for (int64_t repetition = 0; repetition < settings.repetitions; ++repetition) {
      INGOT_TRY(fillToDepth());
      auto start = std::chrono::steady_clock::now();
      INGOT_TRY(runSteps(options, nullptr));
      std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      int64_t tokensRun = result.test.rounds() * result.test.sequences + result.acceptedTokens;
      result.tokensPerSecond.push_back(static_cast<double>(tokensRun) / elapsed.count());
      result.seconds.push_back(elapsed.count());
      progress.advance();
    }
    std::ranges::sort(result.tokensPerSecond);
    std::ranges::sort(result.seconds);
    return {};
  }

  Status timeKernels() {
    std::vector<driver::Event> events;
    for (const auto &variant : engine.program().model->variants) {
      while (events.size() <= variant->launches.size()) {
        INGOT_ASSIGN(driver::Event event, device.createEvent());
        events.push_back(std::move(event));
      }
    }
    StepOptions observed = options;
    observed.observer = [&](const PreparedStep &prepared, size_t done) {
      return prepared.rank == 0 ? device.record(events[done]) : Status();
    };
    INGOT_TRY(fillToDepth());
    return runSteps(observed, [&](const StepResult &done) -> Status {
      const std::vector<exec::Launch> &launches = done.prepared->model().launches;
      for (size_t index = 0; index < launches.size(); ++index) {
        if (!launches[index].runsKernel())
          continue;
        INGOT_ASSIGN(float elapsed, device.elapsedMilliseconds(events[index], events[index + 1]));
        profileOf(launches[index].kernel).seconds += elapsed / 1e3;
      }
      return {};
    });
  }

  Engine &engine;
  driver::Device &device;
  KvCache &cache;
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
    capacity.tokens = std::max(capacity.tokens, 1 + test.drafts);
    length = std::max(length, test.length());
    capacity.sequences = std::max(capacity.sequences, test.sequences);
  }
  capacity.poolPages = pagesNeeded(decoder, length, capacity.tokens);
  for (int64_t &pages : capacity.poolPages)
    pages *= capacity.sequences;
  capacity.tokens = std::max(capacity.tokens, capacity.sequences);
  capacity.outputs = capacity.sequences;
  return capacity;
}

Result<std::vector<BenchmarkResult>> runBenchmark(Engine &engine,
                                                  std::span<const BenchmarkCase> cases,
                                                  const BenchmarkSettings &settings) {
  if (engine.device().info().simulated)
    INGOT_TRY(engine.device().enableCounters());
  if (settings.sample)
    for (const auto &rank : engine.ranks())
      INGOT_TRY(rank->device().sampleLaunches(true));
  KvCache cache(*engine.program().decoder, engine.poolPages(), engine.capacity().sequences,
                settings.pageOrder);
  std::vector<BenchmarkResult> results;
  for (const BenchmarkCase &test : cases) {
    INGOT_ASSIGN(Schedule steps, schedule(*engine.program().decoder, test, settings.stepTokens));
    auto measure = [&] { return Measurement(engine, cache, test, steps, settings).run(); };
    Result<BenchmarkResult> result = measure();
    if (!result && engine.lostCache())
      result = measure();
    INGOT_ASSIGN(results.emplace_back(), std::move(result));
  }
  return results;
}

} // namespace ingot
