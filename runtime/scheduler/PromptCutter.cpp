#include "runtime/scheduler/PromptCutter.h"

#include "artifact/CutRules.h"

#include <cassert>

namespace ingot {

Result<PromptCutter> PromptCutter::create(const schema::DecoderT &decoder, int64_t promptLength,
                                          std::vector<Span> spans) {
  if (promptLength == 0)
    return fail("the prompt is empty: it has no tokens");
  if (promptLength > decoder.context_length)
    return fail("the prompt has {} tokens, and the context holds {}; shorten the prompt, or "
                "compile with a larger -c",
                promptLength, decoder.context_length);
  if (!spans.empty() && !decoder.has_spans)
    return fail("--span needs a mask with a `spans` term, and this model's masks have none; "
                "compile with --prefix-lm");

  std::ranges::sort(spans, {}, &Span::begin);
  Span previous;
  for (const Span &span : spans) {
    if (span.begin < 0 || span.end <= span.begin)
      return fail("--span {}:{} holds no token", span.begin, span.end);
    if (span.end > promptLength)
      return fail("--span {}:{} reaches past the prompt's {} tokens", span.begin, span.end,
                  promptLength);
    if (span.begin < previous.end)
      return fail("--span {}:{} overlaps --span {}:{}", span.begin, span.end, previous.begin,
                  previous.end);
    previous = span;
  }

  PromptCutter cutter;
  cutter.decoder = &decoder;
  cutter.promptLength = promptLength;
  cutter.sortedSpans = std::move(spans);
  return cutter;
}

bool PromptCutter::mayCut(int64_t position) const {
  if (position == 0)
    return true;
  if (spanAt(sortedSpans, position - 1).end > position)
    return false;
  return (position >= promptLength || position % alignment == 0) &&
         artifact::allowsCut(*decoder, position);
}

int64_t PromptCutter::nextCut(int64_t position) const {
  while (position < promptLength && !mayCut(position))
    ++position;
  return position;
}

int64_t PromptCutter::longestUncut() const {
  int64_t longest = 0;
  for (int64_t position = 0; position < promptLength;) {
    int64_t begin = std::exchange(position, nextCut(position + 1));
    longest = std::max(longest, position - begin);
  }
  return longest;
}

int64_t PromptCutter::chunkAt(int64_t position, int64_t budget) const {
  assert(position < promptLength && budget > 0);
  if (budget >= promptLength - position)
    return promptLength - position;
  for (int64_t tokens = budget; tokens > 0; --tokens)
    if (mayCut(position + tokens))
      return tokens;
  return nextCut(position + budget) - position;
}

Result<int64_t> PromptCutter::nextStep(int64_t position, int64_t budget) const {
  if (int64_t tokens = chunkAt(position, std::min(budget, maxStepTokens)); tokens <= maxStepTokens)
    return tokens;

  if (Span span = spanAt(sortedSpans, position + maxStepTokens); span.end != 0)
    return fail("--span {}:{} must be read in one step, and a step holds at most {} tokens",
                span.begin, span.end, maxStepTokens);
  return fail("the model's mask allows no cut in the prompt after token {}, and a step holds at "
              "most {} tokens",
              position, maxStepTokens);
}

Result<std::vector<int64_t>> PromptCutter::steps(int64_t position, int64_t budget) const {
  std::vector<int64_t> lengths;
  while (position < promptLength) {
    INGOT_ASSIGN(int64_t tokens, nextStep(position, budget));
    lengths.push_back(tokens);
    position += tokens;
  }
  return lengths;
}

Status PromptCutter::checkGeneration() const {
  for (const auto &rule : decoder->cut_rules) {
    if (rule->outside_spans || std::ranges::count(rule->multiples_of, 1) > 0)
      continue;
    int64_t end = std::min(decoder->context_length, rule->at_least.value_or(UINT32_MAX));
    for (int64_t position = promptLength; position < end; ++position)
      if (!artifact::allowsCut(*rule, position))
        return fail("cannot generate: the model's mask sees the future, so the first {} tokens "
                    "would depend on later ones; -n 0 only reads the prompt",
                    position);
  }
  return {};
}

} // namespace ingot
