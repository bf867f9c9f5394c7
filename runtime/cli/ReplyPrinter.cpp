#include "runtime/cli/ReplyPrinter.h"

#include "artifact/Choices.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Keyboard.h"
#include "runtime/cli/Model.h"
#include "text/StreamDecoder.h"

#include <cmath>

namespace ingot::cli {

Status ReplyPrinter::load(const Capacity &capacity) {
  INGOT_ASSIGN(placement, chooseDevices(artifact, options));
  if (options.statsFile) {
    INGOT_ASSIGN(stats, StatsFile::create(*options.statsFile, placement));
  }
  batching::ServiceOptions limits{.stepTokens = options.stepTokens, .soleCapacity = capacity};
  // The simulator's counts must be those of one step.
  limits.queuesAhead = !stats;
  limits.onStep = [this](const batching::StepReport &step) { goesOnAfter(record(step)); };
  INGOT_TRY(service.start(artifact, placement, options, std::move(limits)));

  std::vector<batching::PoolMetrics> pools = service->metrics().pools;
  auto shrunk = std::ranges::mismatch(pools, capacity.poolPages, std::greater_equal(),
                                      &batching::PoolMetrics::pages)
                    .in1;
  if (shrunk != pools.end())
    note(fmt::format("memory is short: the KV cache holds only {} tokens",
                     shrunk->pages * shrunk->pageTokens));
  return {};
}

bool ReplyPrinter::goesOnAfter(Status status, bool mayInterrupt) {
  if (written)
    written = std::move(status);
  return written && !(mayInterrupt && Keyboard::isInterrupted());
}

Status ReplyPrinter::record(const batching::StepReport &step) {
  if (!step.result.prepared->shape.stages.model)
    return stats ? stats->add(step) : Status();
  const Sequence &sequence = *step.scheduled.sequences.front();
  const SequenceStep &part = step.scheduled.parts.front();
  if (!sequence.stepEnds.empty() && part.position < sequence.stepEnds.back()) {
    if (!repeating)
      repeating.emplace("computing the cache again", sequence.stepEnds.back());
    repeating->advance(part.tokens.size());
    if (part.end() == sequence.stepEnds.back())
      repeating.reset();
    // To take counts waits for the whole stream, which may hold a step that was queued ahead.
    return stats ? step.engine.discardCounts() : Status();
  }
  if (logitsFile && part.position < sequence.cutter.promptTokens())
    INGOT_TRY(logitsFile->write(std::as_bytes(step.result.logits)));
  return stats ? stats->add(step) : Status();
}

batching::Request ReplyPrinter::makeRequest(std::vector<uint32_t> prompt,
                                            std::span<const Span> spans) {
  const schema::HeaderT &header = artifact.header();
  // A prompt that fills the context is still read.
  int64_t room = header.decoder->context_length - std::ssize(prompt);
  batching::Request request{.prompt = std::move(prompt),
                            .spans = {spans.begin(), spans.end()},
                            .maxTokens =
                                options.newTokens < 0 ? room : std::min(options.newTokens, room),
                            .sampling = chooseSampling(options.sampling, header),
                            .seed = seed,
                            .scoresPrompt = logitsFile != nullptr,
                            .keepsSlot = true};
  if (seed)
    ++*seed;
  if (header.vocabulary)
    request.endTokens = header.vocabulary->end_of_generation;
  if (options.ignoreEnd)
    for (uint32_t token : std::exchange(request.endTokens, {}))
      if (token < countChoices(*header.decoder))
        request.sampling.logitBias[token] = -INFINITY;
  return request;
}

void ReplyPrinter::noteEarlyEnd(const batching::Outcome &outcome) const {
  if (outcome.reason != batching::FinishReason::Length ||
      outcome.generatedTokens == options.newTokens)
    return;
  int64_t length = outcome.promptTokens + outcome.generatedTokens;
  if (length == artifact.header().decoder->context_length)
    note(fmt::format("\nstopped: the context of {} tokens is full", length));
  else
    note(fmt::format("\nstopped: the KV cache is full at {} tokens; see --kv-tokens", length - 1));
}

static std::string describeSpeed(const batching::Outcome &outcome, bool isSimulated) {
  auto describe = [](std::string_view part, int64_t tokens, int64_t timed, double seconds) {
    std::string text = fmt::format("{}: {} token{}", part, tokens, tokens == 1 ? "" : "s");
    if (timed > 0 && seconds > 0)
      text += fmt::format(", {:.1f} tokens/s", timed / seconds);
    return text;
  };
  int64_t read = outcome.promptTokens - outcome.cachedTokens;
  int64_t generated = outcome.generatedTokens;
  std::string drafts;
  if (outcome.draftTokens > 0)
    drafts = fmt::format("; {} of {} drafted tokens accepted", outcome.acceptedTokens,
                         outcome.draftTokens);
  // The first token of a reply comes of reading the prompt.
  return fmt::format("{}; {}{}{}", describe("prompt", read, read, outcome.promptSeconds),
                     describe("reply", generated, generated - 1, outcome.generationSeconds),
                     isSimulated ? " (the simulator's speed, not a GPU's)" : "", drafts);
}

Result<PrintedReply> ReplyPrinter::answer(std::vector<uint32_t> prompt, std::span<const Span> spans,
                                          const Tokenizer *tokenizer, bool startsText) {
  std::optional<Progress> reading(std::in_place, "reading the prompt", prompt.size());
  int64_t readTokens = 0;
  batching::Request request = makeRequest(std::move(prompt), spans);
  request.onProgress = [&](const batching::Progress &progress) {
    if (progress.readTokens == progress.promptTokens)
      reading.reset();
    else if (progress.readTokens > readTokens)
      reading->advance(progress.readTokens - std::exchange(readTokens, progress.readTokens));
    return goesOnAfter({});
  };

  std::optional<StreamDecoder> decoder;
  if (tokenizer)
    decoder.emplace(*tokenizer, DecodeOptions{.startsText = startsText});
  std::string text;
  auto show = [&](const std::string &piece) {
    text += piece;
    return printAsText(piece);
  };
  request.onToken = [&](const batching::TokenEvent &event) {
    if (event.inPrompt || (decoder && event.isEnd))
      return true;
    return goesOnAfter(show(decoder ? decoder->push(event.token)
                                    : fmt::format("{}{}", text.empty() ? "" : ",", event.token)),
                       !event.isInsideRound);
  };

  Result<batching::Outcome> ending = service.complete(std::move(request));
  repeating.reset();
  INGOT_TRY(written);
  INGOT_ASSIGN(batching::Outcome outcome, std::move(ending));
  noteEarlyEnd(outcome);
  if (decoder)
    INGOT_TRY(show(decoder->finish()));
  return PrintedReply{std::move(text), describeSpeed(outcome, placement.device().info().simulated)};
}

} // namespace ingot::cli
