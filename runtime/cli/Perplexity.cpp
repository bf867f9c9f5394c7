// `ingot perplexity`: scores a text in chunks, as llama-perplexity does.
#include "artifact/Choices.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/LocalService.h"
#include "runtime/cli/Model.h"
#include "runtime/scheduler/PromptCutter.h"
#include "text/Tokenizer.h"

#include <algorithm>
#include <cmath>

namespace ingot::cli {
namespace {

constexpr int64_t usualChunkTokens = 512;

/// The negative log-likelihoods of the tokens scored so far.
class Scores {
public:
  void add(std::span<const float> logits, uint32_t token) {
    float largest = std::ranges::max(logits);
    double total = 0;
    for (float logit : logits)
      total += std::exp(logit - largest);
    double surprise = std::log(total) + largest - logits[token];
    sum += surprise;
    sumOfSquares += surprise * surprise;
    ++count;
  }

  double perplexity() const { return std::exp(sum / count); }

  /// The standard error of the mean, carried through the exponential.
  double uncertainty() const {
    double mean = sum / count;
    double variance = std::max(sumOfSquares / count - mean * mean, 0.0);
    return perplexity() * std::sqrt(variance / std::max(count - 1, 1.0));
  }

private:
  double sum = 0;
  double sumOfSquares = 0;
  double count = 0;
};

/// The text's whole chunks, end to end. Each starts with BOS if the model expects it.
Result<std::vector<uint32_t>> readChunks(const artifact::Reader &artifact,
                                         const PerplexityOptions &options, int64_t chunkTokens) {
  if (!artifact.vocabulary())
    return fail("{} has no tokenizer, so it cannot score a text", options.artifact);
  INGOT_ASSIGN(Tokenizer tokenizer, Tokenizer::create(*artifact.vocabulary()));
  INGOT_ASSIGN(std::string text, readPrompt(*options.textFile));
  INGOT_ASSIGN(std::vector<uint32_t> tokens, tokenizer.encode(text, {.parseSpecial = false}));
  int64_t chunks = std::ssize(tokens) / chunkTokens;
  if (chunks < 2)
    return fail("{} has {} tokens, but chunks of {} need at least {}; give more text or lower -c",
                *options.textFile, tokens.size(), chunkTokens, 2 * chunkTokens);
  tokens.resize((options.chunks < 0 ? chunks : std::min(chunks, options.chunks)) * chunkTokens);

  std::vector<uint32_t> bos;
  tokenizer.ensureBos(bos);
  for (size_t start = 0; start < tokens.size(); start += chunkTokens)
    std::ranges::copy(bos, &tokens[start]);
  return tokens;
}

/// Only the second half's predictions count, so that each has some context.
Status scoreChunk(LocalService &service, std::span<const uint32_t> chunk,
                  const schema::DecoderT &decoder, Scores &scores) {
  size_t choices = countChoices(decoder);
  batching::Request request{.prompt = {chunk.begin(), chunk.end()},
                            .maxTokens = 0,
                            .scoresPrompt = true,
                            .scoresFrom = std::ssize(chunk) / 2,
                            .wantsLogits = true,
                            .cacheScope = std::nullopt};
  request.onToken = [&](const batching::TokenEvent &event) {
    scores.add(event.logits.first(choices), event.token);
    return true;
  };
  INGOT_TRY(service.complete(std::move(request)));
  return {};
}

} // namespace

Status perplexity(const PerplexityOptions &options) {
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Refuse));
  const schema::DecoderT &decoder = *artifact.header().decoder;
  int64_t context = decoder.context_length;
  int64_t chunkTokens = options.chunkTokens.value_or(std::min(usualChunkTokens, context));
  if (chunkTokens > context || chunkTokens < leastChunkTokens)
    return fail("chunks (-c) must have at least {} tokens and at most {}, the context of {}",
                leastChunkTokens, context, options.artifact);
  INGOT_ASSIGN(std::vector<uint32_t> tokens, readChunks(artifact, options, chunkTokens));
  INGOT_TRY(checkTokens(decoder, tokens));
  if (uint32_t largest = std::ranges::max(tokens); largest >= decoder.logit_count)
    return fail("the text has the token {}, but {} gives only {} logits", largest, options.artifact,
                decoder.logit_count);
  INGOT_ASSIGN(PromptCutter cutter, PromptCutter::create(decoder, chunkTokens, {}));
  INGOT_ASSIGN(std::vector<int64_t> steps, cutter.steps(0, options.stepTokens));

  Capacity capacity{.tokens = std::ranges::max(steps)};
  capacity.outputs = std::min(capacity.tokens, chunkTokens - chunkTokens / 2);
  capacity.poolPages = pagesNeeded(decoder, chunkTokens, capacity.tokens);
  capacity.leastPoolPages = capacity.poolPages;
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  LocalService service;
  INGOT_TRY(service.start(artifact, placement, options,
                          {.stepTokens = options.stepTokens, .soleCapacity = capacity}));

  int64_t chunks = std::ssize(tokens) / chunkTokens;
  note(fmt::format("scoring {} chunks of {} tokens", chunks, chunkTokens));
  Scores scores;
  for (int64_t index = 0; index < chunks; ++index) {
    INGOT_TRY(scoreChunk(service, std::span(tokens).subspan(index * chunkTokens, chunkTokens),
                         decoder, scores));
    INGOT_TRY(print(fmt::format("[{}]{:.4f},", index + 1, scores.perplexity())));
  }
  return print(fmt::format("\nFinal estimate: PPL = {:.4f} +/- {:.5f}\n", scores.perplexity(),
                           scores.uncertainty()));
}

} // namespace ingot::cli
