// Lays out what a round of speculation has beyond another step.
//
// The drafter's rows follow those of the model, and every row has a draw and a pick at its own
// index. So a row that takes a drafted token names the drafter's row that proposes it.
#pragma once

#include "runtime/decoder/StepLayout.h"

namespace ingot {

/// The drafter's steps in a round, and where each has its rows.
struct DraftPasses {
  DraftPasses(const schema::DrafterT &drafter, const StepShape &round);

  int64_t firstRow(int64_t pass) const { return modelRows + pass * shape.tokens; }
  int64_t endRow() const { return firstRow(count); }
  /// The row that proposes a sequence's token `draft`, counted from 1. `start` is the sequence's
  /// first row in the model's step.
  int64_t proposer(int64_t sequence, int64_t start, int64_t draft) const {
    return isBlock ? modelRows + start + draft : firstRow(draft - 1) + sequence;
  }

  bool isBlock;
  int64_t modelRows;
  int64_t count;
  /// Of each.
  StepShape shape;
};

/// Fails unless the sequences' drafts are within the limits. `mostRows` is that of one sequence.
Status checkRound(const Capacity &capacity, int64_t mostRows, const StepShape &shape,
                  std::span<const SequenceStep> sequences);

/// Adds the drafter's rows, and points the model's at its picks.
void layOutDrafts(const schema::DrafterT &drafter, std::span<const SequenceStep> sequences,
                  StepLayout &layout);

/// In place of `layOutResults`. With a `drafter`, its draws come too, and have the noise of the
/// model's draws that they are to foresee.
void layOutRoundResults(const schema::DrafterT *drafter, const StepShape &shape,
                        std::span<const SequenceStep> sequences, ResultLayout &layout);

} // namespace ingot
