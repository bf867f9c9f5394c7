// Finds uses of a register whose load has not been waited for.
#pragma once

#include "simulator/decode/Program.h"

#include <unordered_map>

namespace ingot::sim {

/// Loads complete at once in the simulator, so this follows what hardware might still have in
/// flight. That depends only on the blocks a wave has passed through. Each state therefore gets a
/// number, and each step from a state through a block is worked out only once.
class WaitChecker {
public:
  static constexpr uint32_t initialState = 0;

  explicit WaitChecker(const Program &program) : program(program) { reset(); }

  /// The state after `block`. Faults if the block uses a register too early.
  uint32_t advance(uint32_t state, uint32_t block) {
    Step &last = lastSteps[block];
    if (last.from != state)
      last = {state, findStep(state, block)};
    return last.to;
  }

  /// Bounds the memory in use. No wave may be running.
  void trim();

private:
  /// For each queue, the lines whose operations are outstanding, oldest first.
  using Outstanding = std::array<std::vector<uint32_t>, QueueCount>;
  struct Step {
    uint32_t from = ~0U;
    uint32_t to = 0;
  };

  void reset();
  uint32_t findStep(uint32_t state, uint32_t block);
  uint32_t numberOf(const Outstanding &outstanding);
  void passLine(Outstanding &outstanding, uint32_t line) const;

  const Program &program;
  std::map<Outstanding, uint32_t> stateNumbers;
  std::vector<const Outstanding *> states;
  std::unordered_map<uint64_t, uint32_t> steps;
  std::vector<Step> lastSteps; ///< By block.
};

} // namespace ingot::sim
