// Tries the collectives on numbers whose answer is known. On some hosts, writes from one GPU to
// another are lost without an error.
#pragma once

#include "runtime/rank/RankEngine.h"

namespace ingot {

class LinkCheck {
public:
  /// Every GPU of a process allocates before any runs.
  static Result<LinkCheck> allocate(driver::Device &device, size_t ranks);
  /// All ranks run it together.
  Status run(RankEngine &engine) const;

private:
  size_t ranks = 0;
  /// What this rank gives, the sums, and what each rank gave.
  StagedBuffer buffer;
};

} // namespace ingot
