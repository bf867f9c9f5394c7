// Cuts one prompt into steps at the places that the model's masks allow.
#pragma once

#include "artifact/Artifact_generated.h"
#include "runtime/scheduler/Span.h"
#include "support/Result.h"

namespace ingot {

/// The most tokens of one sequence in a step, however far the step must grow.
inline constexpr int64_t maxStepTokens = int64_t{1} << 20;

class PromptCutter {
public:
  /// Checks the prompt's length and spans against `decoder`, which must outlive the cutter.
  static Result<PromptCutter> create(const schema::DecoderT &decoder, int64_t promptLength,
                                     std::vector<Span> spans = {});

  /// In order.
  std::span<const Span> spans() const { return sortedSpans; }

  int64_t promptTokens() const { return promptLength; }

  /// Allows only those cuts in the prompt that are multiples of `tokens`.
  void alignCuts(int64_t tokens) { alignment = tokens; }

  /// Whether a step may end after `position` tokens, with more to follow.
  bool mayCut(int64_t position) const;
  /// The first place from `position` on where a step may end; the prompt's end is one.
  int64_t nextCut(int64_t position) const;
  /// The most tokens that lie between two such places.
  int64_t longestUncut() const;

  /// The length of the step that starts at `position`: the longest within `budget`, or else the
  /// shortest beyond it.
  int64_t chunkAt(int64_t position, int64_t budget) const;
  /// The same, but it fails beyond `maxStepTokens`.
  Result<int64_t> nextStep(int64_t position, int64_t budget) const;
  /// The lengths of all the steps from `position` to the prompt's end.
  Result<std::vector<int64_t>> steps(int64_t position, int64_t budget) const;

  /// Fails unless tokens can be added after the prompt one at a time.
  Status checkGeneration() const;

private:
  const schema::DecoderT *decoder = nullptr;
  int64_t promptLength = 0;
  int64_t alignment = 1;
  std::vector<Span> sortedSpans;
};

} // namespace ingot
