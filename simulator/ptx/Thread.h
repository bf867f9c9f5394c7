// The state of one thread.
#pragma once

#include "simulator/ptx/Program.h"

namespace ingot::sim::ptx {

class Spaces;

/// A `cp.async` that has not been waited for.
struct PendingCopy {
  const Instruction *instruction = nullptr;
  /// How many groups its thread had committed before it.
  uint32_t group = 0;
  uint32_t sharedOffset = 0;
  std::array<std::byte, 16> data{};
};

struct Thread {
  enum class State : uint8_t {
    Running,
    /// For the lanes in `members`, at an instruction that they may each have a copy of.
    WaitsForLanes,
    /// For the whole warp, at this very instruction.
    WaitsForWarp,
    /// At `bar.warp.sync`, which does not wait for lanes that have exited.
    WaitsAtWarpBarrier,
    WaitsAtBarrier,
    Exited,
  };

  uint64_t *slots = nullptr;
  /// What it waits at, or else runs next.
  const Instruction *at = nullptr;
  State state = State::Running;
  uint32_t members = 0;
  /// In its block.
  unsigned index = 0;
  Spaces *spaces = nullptr;
  std::byte *local = nullptr;
  std::vector<PendingCopy> copies;
  uint32_t committedGroups = 0;

  unsigned lane() const { return index % warpSize; }
  uint64_t &operand(const Instruction &instruction, unsigned position) const {
    return slots[instruction.operands[position]];
  }
  /// Of the instruction that it waits at.
  uint64_t &operand(unsigned position) const { return operand(*at, position); }

  const Instruction *stop(State reason, uint32_t lanes = ~0U) {
    state = reason;
    members = lanes;
    return nullptr;
  }
};

/// The lanes of a warp that execute an instruction together.
struct Meeting {
  std::span<Thread> lanes;
  uint32_t members;
  /// The thread that a fault names.
  Thread *culprit;

  bool has(unsigned lane) const { return members >> lane & 1; }

  void forEach(auto visit) {
    for (Thread &thread : lanes)
      if (has(thread.lane()))
        visit(*(culprit = &thread));
  }
};

inline const Instruction *endThread(Thread &thread, const Instruction &) {
  return thread.stop(Thread::State::Exited);
}

} // namespace ingot::sim::ptx
