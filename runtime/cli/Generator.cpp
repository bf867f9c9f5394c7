#include "runtime/cli/Generator.h"

#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"
#include "support/Progress.h"

namespace ingot::cli {

static Sampler createSampler(const RunOptions &options, std::span<const uint32_t> endTokens) {
  std::vector<uint32_t> banned;
  if (options.ignoreEnd)
    banned.assign(endTokens.begin(), endTokens.end());
  return {options.sampling, options.seed ? *options.seed : std::random_device()(), banned};
}

Generator::Generator(Engine &engine, const RunOptions &options, std::span<const uint32_t> endTokens,
                     StatsFile *stats)
    : engine(engine), options(options), endTokens(endTokens), stats(stats),
      runner(engine, pageOrder(options, engine.device())),
      sampler(createSampler(options, endTokens)) {}

Status Generator::step(std::span<const uint32_t> tokens, std::span<const Span> spans,
                       int64_t logitRows) {
  INGOT_ASSIGN(StepResult result,
               runner.step(tokens, spans, logitRows, {.useGraph = !options.noGraph}));
  logits = result.logits;
  return stats ? stats->add(engine, result, runner.pagesInUse()) : Status();
}

Status Generator::read(std::span<const uint32_t> prompt, const StepPlanner &planner,
                       OutputFile *logitsFile) {
  // The last token always runs, since its logits are not cached.
  int64_t shared =
      std::ranges::mismatch(prompt.first(prompt.size() - 1), runner.tokens()).in1 - prompt.begin();
  while (!planner.mayCut(shared))
    --shared;
  runner.rewind(shared);

  INGOT_ASSIGN(auto steps, planner.steps(runner.length(), options.stepTokens));
  Progress progress("reading the prompt", prompt.size() - runner.length());
  for (int64_t tokens : steps) {
    bool isLast = runner.length() + tokens == std::ssize(prompt);
    int64_t logitRows = logitsFile ? tokens : int64_t{isLast};
    INGOT_TRY(step(prompt.subspan(runner.length(), tokens), planner.spans(), logitRows));
    if (logitsFile)
      INGOT_TRY(logitsFile->write(std::as_bytes(logits)));
    if (!isLast)
      progress.advance(tokens);
  }
  return {};
}

Status Generator::generate(const std::function<Status(uint32_t, bool)> &emit) {
  const schema::DecoderT &decoder = *engine.program().decoder;
  // Logits past the vocabulary only pad the row.
  size_t choices = std::min(decoder.logit_count, decoder.vocabulary_size);
  int64_t promptLength = runner.length();
  uint32_t token = 0;
  for (int64_t count = 0; count != options.newTokens; ++count) {
    if (promptLength + count == decoder.context_length) {
      note(fmt::format("\nstopped: the context of {} tokens is full", decoder.context_length));
      break;
    }
    if (count > 0 && !runner.reserve(1)) {
      note(fmt::format("\nstopped: the KV cache is full at {} tokens; see --kv-tokens",
                       runner.length()));
      break;
    }
    if (count > 0)
      INGOT_TRY(step({&token, 1}, {}, 1));
    token = sampler.sample(logits.last(decoder.logit_count).first(choices));
    bool isEnd = !options.ignoreEnd && std::ranges::count(endTokens, token) > 0;
    INGOT_TRY(emit(token, isEnd));
    if (isEnd)
      break;
  }
  return {};
}

} // namespace ingot::cli
