// What one step of a decoder is to do.
#pragma once

#include "artifact/Draws.h"
#include "runtime/scheduler/Span.h"

#include <optional>

namespace ingot {

class Sampler;

/// What the draw from a drafted token's row has of its own.
struct DraftRow {
  std::span<const sampling::Adjustment> adjustments;
  std::span<const uint32_t> mask;
};

/// One sequence's part of a step.
struct SequenceStep {
  int32_t slot = 0;
  /// Of the first new token.
  int64_t position = 0;
  /// May be empty.
  std::span<const uint32_t> tokens;
  /// In order, by position in the sequence.
  std::span<const Span> spans;
  /// Logits are wanted for this many of the last tokens.
  int64_t logitRows = 0;
  /// If set, the device picks tokens from those rows in place of returning them. There is then one,
  /// and one for each draft.
  const Sampler *sampler = nullptr;
  /// The sampler keeps to these tokens, unless it has no words. At least one bit is set.
  std::span<const uint32_t> mask;
  /// Asks the sampler for the pick's log probability, and for those of so many likeliest tokens.
  std::optional<int32_t> topScores;
  /// Its one token only stands for the one that the step before draws for this slot.
  bool takesPick = false;
  /// If that, or a draft, turns out to be one of these, the device does not read it.
  std::span<const uint32_t> endTokens;
  /// The sequence has gone since the step was planned, so none of its results are wanted.
  bool isDropped = false;

  /// All tokens but the first may be a draft. The step is then a round: it keeps the row of each
  /// for as long as the row before has picked that very token.
  int64_t drafts = 0;
  /// Only so many of them may be kept.
  int64_t judgedDrafts = 0;
  /// One for each of those, unless all have the adjustments of the first row, and no mask.
  std::span<const DraftRow> draftRows;

  int64_t end() const { return position + std::ssize(tokens); }
};

/// Which of the decoder's variants may run a step.
enum class Kernels : uint8_t {
  /// The first that fits. A round has variants of its own.
  Fastest,
  /// The last of its phase, in which a row's result does not depend on the other rows.
  InvariantPrefill,
  InvariantDecode,
  /// The second that fits, and the last that decodes, so that a small step can test the kernels of
  /// larger ones.
  OfLargerStep,
  OfLargestBatch,
};

/// Copies a recurrent state. The slots' states come first, then the snapshots.
struct StateCopy {
  int64_t from = 0;
  int64_t to = 0;
};

} // namespace ingot
