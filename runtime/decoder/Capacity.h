// The most that any one step will ask of an engine.
#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

struct Capacity {
  int64_t tokens = 1;
  /// Also the number of slots in each page table.
  int64_t sequences = 1;
  /// Rows of logits.
  int64_t outputs = 1;
  /// The pages wanted in each cache group's pool.
  std::vector<int64_t> poolPages;
  /// How far the pools may shrink when memory is short. Empty if they may not.
  std::vector<int64_t> leastPoolPages;
  /// Copies of a recurrent state that the prefix cache may keep.
  int64_t snapshots = 0;
  /// The tokens of a step with drafts; 0 if there is none. `tokens` and `outputs` are no fewer.
  int64_t roundTokens = 0;
  /// Whether the artifact's drafter is loaded.
  bool hasDrafter = false;
};

} // namespace ingot
