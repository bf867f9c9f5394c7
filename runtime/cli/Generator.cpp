#include "runtime/cli/Generator.h"

#include "runtime/cli/Console.h"
#include "runtime/cli/Keyboard.h"
#include "runtime/cli/Model.h"
#include "runtime/sampling/HostDraw.h"
#include "support/Progress.h"
#include "text/StreamDecoder.h"

#include <cmath>

namespace ingot::cli {

using Clock = std::chrono::steady_clock;

Generator::Generator(Engine &engine, const RunOptions &options, int64_t stepTokens,
                     std::span<const uint32_t> endTokens, StatsFile *stats)
    : engine(engine), options(options), stepTokens(stepTokens), endTokens(endTokens), stats(stats),
      runner(engine, pageOrder(options, engine.device())),
      sampling(chooseSampling(options.sampling, *engine.program().header)), seed(options.seed) {
  if (options.ignoreEnd)
    for (uint32_t token : endTokens)
      sampling.logitBias[token] = -INFINITY;
}

Result<std::span<const float>> Generator::step(std::span<const uint32_t> tokens,
                                               std::span<const Span> spans, int64_t logitRows,
                                               bool picks) {
  bool onDevice = picks && logitRows == 0 && engine.canDraw(*sampler);
  INGOT_ASSIGN(StepResult result,
               runner.step(tokens, spans, std::max<int64_t>(logitRows, picks),
                           {.useGraph = !options.noGraph}, onDevice ? &*sampler : nullptr));
  if (onDevice) {
    nextToken = result.picks.front().token;
  } else if (picks) {
    const DecoderProgram &program = engine.program();
    auto row = result.logits.last(program.decoder->logit_count).first(program.choices());
    nextToken = *drawOnHost(*sampler, row);
  }
  if (stats)
    INGOT_TRY(stats->add(engine, result, runner.pagesInUse()));
  return result.logits;
}

Status Generator::read(std::span<const uint32_t> prompt, const PromptCutter &cutter,
                       OutputFile *logitsFile) {
  // The last token always runs, since its logits are not cached.
  int64_t shared =
      std::ranges::mismatch(prompt.first(prompt.size() - 1), runner.tokens()).in1 - prompt.begin();
  while (!cutter.mayCut(shared))
    --shared;
  runner.rewind(shared);
  sampler.emplace(sampling, seed, prompt, suppressionOf(*engine.program().header));
  if (seed)
    ++*seed;

  INGOT_ASSIGN(auto steps, cutter.steps(runner.length(), options.stepTokens));
  Progress progress("reading the prompt", prompt.size() - runner.length());
  reading = writing = {};
  replyTokens = 0;
  for (int64_t tokens : steps) {
    if (Keyboard::isInterrupted())
      break;
    Clock::time_point start = Clock::now();
    bool isLast = runner.length() + tokens == std::ssize(prompt);
    bool picks = isLast && options.newTokens != 0;
    // With nothing to pick, the last row still shows whether the model overflowed.
    int64_t logitRows = logitsFile ? tokens : int64_t{isLast && !picks};
    INGOT_ASSIGN(auto logits,
                 step(prompt.subspan(runner.length(), tokens), cutter.spans(), logitRows, picks));
    reading = {reading.tokens + tokens, reading.time + (Clock::now() - start)};
    if (logitsFile)
      INGOT_TRY(logitsFile->write(std::as_bytes(logits)));
    if (!isLast)
      progress.advance(tokens);
  }
  return {};
}

Status Generator::generate(const std::function<Status(uint32_t, bool)> &emit) {
  const schema::DecoderT &decoder = *engine.program().decoder;
  int64_t promptLength = runner.length();
  for (int64_t count = 0; count != options.newTokens && !Keyboard::isInterrupted(); ++count) {
    if (promptLength + count == decoder.context_length) {
      note(fmt::format("\nstopped: the context of {} tokens is full", decoder.context_length));
      break;
    }
    if (count > 0 && !runner.reserve(1)) {
      note(fmt::format("\nstopped: the KV cache is full at {} tokens; see --kv-tokens",
                       runner.length()));
      break;
    }
    if (count > 0) {
      Clock::time_point start = Clock::now();
      INGOT_TRY(step(std::array{nextToken}, {}, 0, /*picks=*/true));
      writing = {count, writing.time + (Clock::now() - start)};
    }
    ++replyTokens;
    uint32_t token = nextToken;
    sampler->accept(token);
    bool isEnd = !options.ignoreEnd && std::ranges::count(endTokens, token) > 0;
    INGOT_TRY(emit(token, isEnd));
    if (isEnd)
      break;
  }
  return {};
}

int64_t Generator::mostTokens() const {
  const schema::DecoderT &decoder = *engine.program().decoder;
  int64_t least = 0;
  int64_t most = decoder.context_length;
  while (least < most) {
    int64_t middle = most - (most - least) / 2;
    if (std::ranges::equal(pagesNeeded(decoder, middle, stepTokens), engine.poolPages(),
                           std::less_equal()))
      least = middle;
    else
      most = middle - 1;
  }
  return least;
}

std::string Generator::describeSpeed() const {
  auto describe = [](std::string_view part, int64_t tokens, Pace pace) {
    std::string text = fmt::format("{}: {} token{}", part, tokens, tokens == 1 ? "" : "s");
    if (pace.time.count() > 0)
      text += fmt::format(", {:.1f} tokens/s", pace.tokens / pace.time.count());
    return text;
  };
  return fmt::format("{}; {}{}", describe("prompt", reading.tokens, reading),
                     describe("reply", replyTokens, writing),
                     engine.device().info().simulated ? " (the simulator's speed, not a GPU's)"
                                                      : "");
}

Result<std::string> printReply(Generator &generator, const Tokenizer &tokenizer, bool startsText) {
  StreamDecoder decoder(tokenizer, {.startsText = startsText});
  std::string reply;
  auto show = [&](const std::string &piece) {
    reply += piece;
    return printAsText(piece);
  };
  INGOT_TRY(generator.generate(
      [&](uint32_t token, bool isEnd) { return isEnd ? Status() : show(decoder.push(token)); }));
  INGOT_TRY(show(decoder.finish()));
  INGOT_TRY(print("\n"));
  return reply;
}

} // namespace ingot::cli
