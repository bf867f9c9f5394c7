// The penalties and masks of a draft's rows, each as if the drafted tokens before it were the
// reply's.
#pragma once

#include "runtime/sampling/Sampler.h"
#include "runtime/sampling/TokenFilter.h"
#include "runtime/scheduler/SequenceStep.h"

namespace ingot {

/// Takes the tokens that these suppress out of a filter's mask. Returns whether any is left.
bool dropSuppressed(TokenMask &mask, std::span<const sampling::Adjustment> adjustments);

class DraftDraws {
public:
  /// Gives the part its `draftRows`, which last until the next call. It judges no draft past a row
  /// whose draw the device cannot make. `filter` may be null.
  void prepare(SequenceStep &part, TokenFilter *filter, int64_t choices, int64_t mostAdjustments);

private:
  struct Row {
    std::vector<sampling::Adjustment> adjustments;
    TokenMask mask;
  };

  std::vector<Row> held;
  std::vector<DraftRow> rows;
};

} // namespace ingot
