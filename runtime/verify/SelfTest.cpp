#include "runtime/verify/SelfTest.h"

#include "runtime/kv_cache/KvCache.h"
#include "runtime/scheduler/PromptCutter.h"
#include "support/Progress.h"
#include "support/RelativeError.h"

#include <bit>
#include <numeric>

namespace ingot {

namespace {

std::vector<int64_t> probeSteps(const schema::SelfTestT &test) {
  std::vector<int64_t> steps(test.prefill_chunks.begin(), test.prefill_chunks.end());
  steps.resize(steps.size() + test.tokens.size() - std::reduce(steps.begin(), steps.end()), 1);
  return steps;
}

/// Rows for the positions from `first` to the probe's end.
struct Reference {
  std::span<const float> values;
  int64_t first;
  size_t width;

  std::span<const float> rows(int64_t position, int64_t count) const {
    return values.subspan((position - first) * width, count * width);
  }
};

class Probe {
public:
  Probe(artifact::Reader &artifact, Engine &engine, PageOrder order)
      : artifact(artifact), engine(engine), test(*artifact.header().self_test),
        tokens(test.tokens.begin(), test.tokens.end()), steps(probeSteps(test)),
        cache(*engine.program().decoder, engine.poolPages(), /*slots=*/1, order),
        progress("self-test", (4 + (hasWidePrompts() || hasRounds())) * tokens.size()) {}

  Result<SelfTestResult> run(bool useGraph) {
    INGOT_TRY(prepare());
    using enum Kernels;
    INGOT_TRY(compareLayers(Fastest, {Fastest, Fastest}));
    // These are the kernels of long prompts and of batches.
    INGOT_TRY(compareLayers(InvariantPrefill, {OfLargestBatch, OfLargerStep}));
    if (hasRounds())
      INGOT_TRY(compareRounds(hasWidePrompts() ? OfLargerStep : Fastest));
    else if (hasWidePrompts())
      INGOT_TRY(compareLayers(OfLargerStep, {Fastest, Fastest}));
    if (useGraph)
      INGOT_TRY(compareReplay());
    return result;
  }

private:
  /// Whether a variant lies between those of short prompts and of long ones.
  bool hasWidePrompts() const {
    return std::ranges::count(engine.program().model->variants, "prefill",
                              [](const auto &variant) { return variant->phase; }) > 2;
  }

  bool hasRounds() const { return engine.capacity().roundTokens > 0; }

  Status prepare() {
    std::vector<Span> given;
    given.reserve(test.spans.size());
    for (const schema::Span &span : test.spans)
      given.push_back({span.begin(), span.end()});
    INGOT_ASSIGN(cutter,
                 PromptCutter::create(*engine.program().decoder, std::ssize(tokens), given));
    int64_t position = 0;
    for (int64_t count : steps) {
      if (!cutter.mayCut(position))
        return fail("the self-test cuts its probe after {} tokens, where the mask forbids it",
                    position);
      position += count;
    }
    for (const auto &reference : test.checkpoints)
      INGOT_TRY(addReference(reference->name, *reference->values, reference->tolerance,
                             reference->values->size() / sizeof(float) / tokens.size()));
    return addReference("logits", *test.logits, test.tolerance,
                        engine.program().decoder->logit_count);
  }

  Status addReference(const std::string &name, const schema::Blob &blob, double tolerance,
                      size_t width) {
    INGOT_ASSIGN(auto bytes, artifact.read(blob));
    if (bytes.empty())
      return fail("the self-test has no values for '{}'", name);
    std::span values(reinterpret_cast<const float *>(bytes.data()), bytes.size() / sizeof(float));
    references.push_back(
        {values, static_cast<int64_t>(tokens.size() - values.size() / width), width});
    result.comparisons.push_back({.name = name, .tolerance = tolerance});
    return {};
  }

  /// Compares consecutive rows, the first of which is at `position`.
  void compare(size_t reference, const PreparedStep &prepared, int64_t position,
               std::span<const float> rows) {
    std::scoped_lock lock(resultMutex);
    Comparison &comparison = result.comparisons[reference];
    size_t width = references[reference].width;
    for (; !rows.empty(); rows = rows.subspan(width), ++position) {
      double error = relativeError(rows.first(width), references[reference].rows(position, 1));
      if (comparison.rows++ == 0 || error > comparison.error) {
        comparison.error = error;
        comparison.position = position;
        comparison.variant = prepared.variant().name;
      }
    }
  }

  Status visitCheckpoint(const PreparedStep &prepared, const schema::CheckpointT &checkpoint) {
    auto found = std::ranges::find(test.checkpoints, checkpoint.name,
                                   [](const auto &reference) { return reference->name; });
    if (found == test.checkpoints.end())
      return {};
    size_t reference = found - test.checkpoints.begin();
    if (checkpoint.width != references[reference].width)
      return fail("checkpoint '{}' has rows of {} floats, and its reference has rows of {}",
                  checkpoint.name, checkpoint.width, references[reference].width);
    std::vector<float> rows(prepared.shape.tokens * checkpoint.width);
    auto bytes = std::as_writable_bytes(std::span(rows));
    RankEngine &rank = *engine.ranks()[prepared.rank];
    INGOT_ASSIGN(auto address,
                 rank.modelBinding().locate(*checkpoint.location, prepared.model().dimensions,
                                            bytes.size()));
    INGOT_TRY(rank.executor.download(address, bytes));
    compare(reference, prepared, computed, rows);
    return rank.executor.upload(
        address, std::as_bytes(references[reference].rows(computed, prepared.shape.tokens)));
  }

  /// Logits come for at most `logitRows` rows, and only for those that the reference has.
  Result<StepResult> step(int64_t count, int64_t logitRows, StepOptions options) {
    // A NaN should be traced to its layer, not end the probe.
    options.checkFinite = false;
    progress.advance(count);
    int64_t known = std::clamp<int64_t>(computed + count - references.back().first, 0, count);
    if (!cache.extend(slot, count))
      return fail("the KV cache has no room for the probe");
    SequenceStep sequence{slot, computed, std::span(tokens).subspan(computed, count),
                          cutter.spans(), std::min(logitRows, known)};
    Result<StepResult> stepped = engine.step({&sequence, 1}, cache.takeEdits(), options);
    computed += count;
    return stepped;
  }

  void startOver() {
    cache.clear(slot);
    computed = 0;
  }

  LaunchObserver comparingObserver() {
    return [this](const PreparedStep &prepared, size_t launches) -> Status {
      for (const auto &checkpoint : prepared.variant().checkpoints)
        if (checkpoint->launches == launches)
          INGOT_TRY(visitCheckpoint(prepared, *checkpoint));
      return {};
    };
  }

  Status compareStep(int64_t count, Kernels kernels, Stages stages = {}) {
    INGOT_ASSIGN(StepResult plain,
                 step(count, count,
                      {.observer = comparingObserver(), .kernels = kernels, .stages = stages}));
    int64_t rows = plain.logits.size() / references.back().width;
    compare(references.size() - 1, *plain.prepared, computed - rows, plain.logits);
    return {};
  }

  /// Single tokens take their kernels in turn.
  Status compareLayers(Kernels ofPrompts, std::array<Kernels, 2> ofTokens) {
    startOver();
    for (int64_t count : steps)
      INGOT_TRY(compareStep(count, count == 1 ? ofTokens[computed % 2] : ofPrompts));
    return {};
  }

  /// The next token, with those after it as its draft. The cache has a place for all of them.
  Result<StepResult> round(int64_t rows, const StepOptions &options) {
    SequenceStep sequence{slot, computed, std::span(tokens).subspan(computed, rows), cutter.spans(),
                          rows};
    sequence.drafts = rows - 1;
    return engine.step({&sequence, 1}, cache.takeEdits(), options);
  }

  /// Adds the drafter's next rows of logits, unless the reference has no more.
  Status draft(std::vector<float> &logits) {
    const schema::DrafterT &drafter = *engine.program().decoder->drafter;
    size_t left = test.draft->values->size() / sizeof(float) - logits.size();
    if (left == 0)
      return {};
    bool isBlock = drafter.kind == schema::DraftKind::Block;
    size_t count = isBlock ? left : drafter.logit_count;
    INGOT_TRY(round(isBlock ? left / drafter.logit_count : 2,
                    {.useGraph = false, .stages = {.drafts = true, .model = false}}));
    logits.resize(logits.size() + count);
    RankEngine &rank = engine.rankWithResults();
    return rank.executor.download(rank.memory().logits.device.address(),
                                  std::as_writable_bytes(std::span(logits).last(count)));
  }

  /// A drafter has no checkpoints, so a row in which it picks other experts than the reference is
  /// far off by chance. The median row is judged.
  Status compareDrafts(std::span<const float> logits, int64_t position) {
    INGOT_ASSIGN(auto bytes, artifact.read(*test.draft->values));
    std::span exact(reinterpret_cast<const float *>(bytes.data()), bytes.size() / sizeof(float));
    size_t width = engine.program().decoder->drafter->logit_count;
    std::vector<std::pair<double, int64_t>> errors;
    for (size_t first = 0; first < logits.size(); first += width)
      errors.emplace_back(relativeError(logits.subspan(first, width), exact.subspan(first, width)),
                          position++);
    std::ranges::sort(errors);
    auto [error, where] = errors[errors.size() / 2];
    result.comparisons.push_back(
        {test.draft->name, test.draft->tolerance, std::ssize(errors), error, where, "median row"});
    return {};
  }

  /// Each round keeps only its first row, so every one takes something back.
  Status compareRounds(Kernels ofPrompts) {
    startOver();
    for (int64_t count : test.prefill_chunks)
      INGOT_TRY(compareStep(count, ofPrompts, {.follows = true}));
    int64_t prompt = computed;
    std::vector<float> drafted;
    for (; computed + 1 < std::ssize(tokens); cache.retract(slot, ++computed)) {
      int64_t rows = std::min(std::ssize(tokens) - computed, engine.capacity().roundTokens);
      if (!cache.extend(slot, rows))
        return fail("the KV cache has no room for the probe");
      if (test.draft)
        INGOT_TRY(draft(drafted));
      Kernels kernels = computed % 2 == 0 ? Kernels::Fastest : Kernels::InvariantDecode;
      INGOT_ASSIGN(StepResult done, round(rows, {.observer = comparingObserver(),
                                                 .kernels = kernels,
                                                 .stages = {.follows = true}}));
      compare(references.size() - 1, *done.prepared, computed, done.logits);
      progress.advance();
    }
    INGOT_TRY(compareStep(1, Kernels::Fastest));
    return drafted.empty() ? Status() : compareDrafts(drafted, prompt);
  }

  /// The logits of each single-token step, one after another, with no checkpoint replaced.
  Result<std::vector<float>> decodeFreely(bool useGraph) {
    std::vector<float> logits;
    startOver();
    for (int64_t count : steps) {
      INGOT_ASSIGN(StepResult stepped, step(count, count == 1 ? 1 : 0, {.useGraph = useGraph}));
      result.replayedSteps += stepped.replayedGraph;
      logits.insert(logits.end(), stepped.logits.begin(), stepped.logits.end());
    }
    return logits;
  }

  Status compareReplay() {
    INGOT_ASSIGN(std::vector<float> plain, decodeFreely(false));
    Result<std::vector<float>> attempt = decodeFreely(true);
    // That is a finding, which the engine remembers.
    if (engine.lostCache())
      return {};
    INGOT_ASSIGN(std::vector<float> replayed, std::move(attempt));
    auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
    auto different = std::ranges::mismatch(plain, replayed, {}, bits, bits).in1;
    if (different != plain.end())
      result.replayDiffersAt =
          tokens.size() - 1 - (plain.end() - different - 1) / references.back().width;
    return {};
  }

  static constexpr int32_t slot = 0;

  artifact::Reader &artifact;
  Engine &engine;
  const schema::SelfTestT &test;
  std::vector<uint32_t> tokens;
  std::vector<int64_t> steps;
  KvCache cache;
  /// The tokens whose steps are done.
  int64_t computed = 0;
  Progress progress;
  PromptCutter cutter;
  /// One for each comparison.
  std::vector<Reference> references;
  SelfTestResult result;
  /// Each GPU compares its own copy of a checkpoint.
  std::mutex resultMutex;
};

} // namespace

Result<Capacity> selfTestCapacity(const schema::HeaderT &header) {
  const schema::SelfTestT &test = *header.self_test;
  INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(header, /*target=*/0));
  int64_t logitRows = test.logits->size() / sizeof(float) / header.decoder->logit_count;
  int64_t decoded = std::ssize(probeSteps(test)) - std::ssize(test.prefill_chunks);
  int64_t rows = std::min(decoded, program.mostRoundRows());
  int64_t tokens = std::max(std::ranges::max(probeSteps(test)), rows);
  return Capacity{.tokens = tokens,
                  .outputs = std::min(tokens, logitRows),
                  .poolPages = pagesNeeded(*header.decoder, std::ssize(test.tokens), tokens),
                  .roundTokens = rows > 1 && decoded <= logitRows ? rows : 0,
                  .hasDrafter = rows > 1 && test.draft};
}

Result<SelfTestResult> runSelfTest(artifact::Reader &artifact, Engine &engine, PageOrder order,
                                   bool useGraph) {
  return Probe(artifact, engine, order).run(useGraph);
}

} // namespace ingot
