#include "runtime/engine/SelfTest.h"

#include "runtime/engine/SequenceRunner.h"
#include "runtime/scheduler/StepPlanner.h"
#include "support/Progress.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace ingot {

namespace {

std::vector<int64_t> probeSteps(const schema::SelfTestT &test) {
  std::vector<int64_t> steps(test.prefill_chunks.begin(), test.prefill_chunks.end());
  steps.resize(steps.size() + test.tokens.size() - std::reduce(steps.begin(), steps.end()), 1);
  return steps;
}

double relativeError(std::span<const float> actual, std::span<const float> expected) {
  double difference = 0;
  double norm = 0;
  for (size_t index = 0; index < actual.size(); ++index) {
    difference += std::pow(double{actual[index]} - expected[index], 2);
    norm += std::pow(double{expected[index]}, 2);
  }
  double error = difference == 0 ? 0 : std::sqrt(difference / norm);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

class Probe {
public:
  Probe(artifact::Reader &artifact, Engine &engine, PageOrder order)
      : artifact(artifact), engine(engine), test(*artifact.header().self_test),
        tokens(test.tokens.begin(), test.tokens.end()), steps(probeSteps(test)),
        runner(engine, order), progress("self-test", 3 * tokens.size()) {}

  Result<SelfTestResult> run(bool useGraph) {
    INGOT_TRY(prepare());
    INGOT_TRY(compareCheckpoints());
    if (useGraph)
      INGOT_TRY(compareReplay());
    INGOT_TRY(compareLastRows());
    return result;
  }

private:
  Status prepare() {
    std::vector<Span> given;
    given.reserve(test.spans.size());
    for (const schema::Span &span : test.spans)
      given.push_back({span.begin(), span.end()});
    INGOT_ASSIGN(planner,
                 StepPlanner::create(*engine.program().decoder, std::ssize(tokens), given));
    int64_t position = 0;
    for (int64_t count : steps) {
      if (!planner.mayCut(position))
        return fail("the self-test cuts its probe after {} tokens, where the mask forbids it",
                    position);
      position += count;
    }
    for (const auto &reference : test.checkpoints)
      INGOT_TRY(addReference(reference->name, *reference->values));
    return addReference("logits", *test.logits);
  }

  Status addReference(const std::string &name, const schema::Blob &blob) {
    INGOT_ASSIGN(auto bytes, artifact.read(blob));
    references.emplace_back(reinterpret_cast<const float *>(bytes.data()),
                            bytes.size() / sizeof(float));
    result.comparisons.push_back({.name = name});
    return {};
  }

  size_t widthOf(size_t reference) const { return references[reference].size() / tokens.size(); }

  /// Compares consecutive rows, the first of which is at `position`.
  void compare(size_t reference, const StepPlan &plan, int64_t position,
               std::span<const float> rows) {
    Comparison &comparison = result.comparisons[reference];
    size_t width = widthOf(reference);
    for (; !rows.empty(); rows = rows.subspan(width), ++position) {
      double error =
          relativeError(rows.first(width), references[reference].subspan(position * width, width));
      if (comparison.rows++ == 0 || error > comparison.error) {
        comparison.error = error;
        comparison.position = position;
        comparison.variant = plan.variant->name;
      }
    }
  }

  Status readCheckpoint(const StepPlan &plan, const schema::CheckpointT &checkpoint) {
    auto found = std::ranges::find(test.checkpoints, checkpoint.name,
                                   [](const auto &reference) { return reference->name; });
    if (found == test.checkpoints.end())
      return {};
    size_t reference = found - test.checkpoints.begin();
    if (checkpoint.width != widthOf(reference))
      return fail("checkpoint '{}' has rows of {} floats, and its reference has rows of {}",
                  checkpoint.name, checkpoint.width, widthOf(reference));
    std::vector<float> rows(plan.shape.tokens * checkpoint.width);
    auto bytes = std::as_writable_bytes(std::span(rows));
    INGOT_ASSIGN(auto address, resolvePointer(engine.memory(), *checkpoint.location,
                                              plan.dimensions, bytes.size()));
    INGOT_TRY(engine.download(address, bytes));
    compare(reference, plan, runner.length(), rows);
    return {};
  }

  Result<StepResult> step(int64_t count, int64_t logitRows, StepOptions options) {
    // A NaN should be traced to its layer, not end the probe.
    options.checkFinite = false;
    progress.advance(count);
    return runner.step(std::span(tokens).subspan(runner.length(), count), planner.spans(),
                       logitRows, options);
  }

  Status compareCheckpoints() {
    auto observer = [&](const StepPlan &plan, size_t launches) -> Status {
      for (const auto &checkpoint : plan.variant->checkpoints)
        if (checkpoint->launches == launches)
          INGOT_TRY(readCheckpoint(plan, *checkpoint));
      return {};
    };
    for (int64_t count : steps) {
      INGOT_ASSIGN(StepResult plain, step(count, count, {.observer = observer}));
      compare(references.size() - 1, *plain.plan, runner.length() - count, plain.logits);
      plainLogits.insert(plainLogits.end(), plain.logits.begin(), plain.logits.end());
    }
    return {};
  }

  Status compareReplay() {
    runner.rewind(0);
    size_t width = widthOf(references.size() - 1);
    for (int64_t count : steps) {
      int64_t first = runner.length();
      INGOT_ASSIGN(StepResult replayed, step(count, count, {.useGraph = true}));
      result.replayedSteps += replayed.replayedGraph;
      for (int64_t row = 0; row < count && !result.replayDiffersAt; ++row)
        if (std::memcmp(&replayed.logits[row * width], &plainLogits[(first + row) * width],
                        width * sizeof(float)) != 0)
          result.replayDiffersAt = first + row;
    }
    return {};
  }

  /// Generation wants only a chunk's last row of logits, which other kernels compute.
  Status compareLastRows() {
    runner.rewind(0);
    for (int64_t count : test.prefill_chunks) {
      INGOT_ASSIGN(StepResult last, step(count, 1, {.useGraph = false}));
      compare(references.size() - 1, *last.plan, runner.length() - 1, last.logits);
    }
    return {};
  }

  artifact::Reader &artifact;
  Engine &engine;
  const schema::SelfTestT &test;
  std::vector<uint32_t> tokens;
  std::vector<int64_t> steps;
  SequenceRunner runner;
  Progress progress;
  StepPlanner planner;
  /// One for each comparison.
  std::vector<std::span<const float>> references;
  std::vector<float> plainLogits;
  SelfTestResult result;
};

} // namespace

Capacity selfTestCapacity(const schema::HeaderT &header) {
  int64_t tokens = std::ranges::max(probeSteps(*header.self_test));
  return {.tokens = tokens,
          .outputs = tokens,
          .poolPages = pagesNeeded(*header.decoder, std::ssize(header.self_test->tokens), tokens)};
}

Result<SelfTestResult> runSelfTest(artifact::Reader &artifact, Engine &engine, PageOrder order,
                                   bool useGraph) {
  return Probe(artifact, engine, order).run(useGraph);
}

} // namespace ingot
