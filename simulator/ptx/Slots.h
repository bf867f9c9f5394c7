// Gives a kernel's registers and constants their slots.
#pragma once

#include "simulator/ptx/Program.h"

#include <unordered_map>

namespace ingot::sim::ptx {

/// PTX names thousands of registers, most of which live for a few lines. Those share slots, so that
/// a warp's stay in the host's cache.
class Slots {
public:
  /// Stands for an instruction's guard in place of an operand's position.
  static constexpr uint8_t guardPosition = 0xff;

  struct Use {
    uint32_t registerId;
    uint32_t instruction;
    uint8_t position;
    /// Whether it sets the register whatever the guard says.
    bool defines;
  };

  explicit Slots(Program &program);

  Slot constant(uint64_t bits);
  /// In the order of the text.
  void note(const Use &use);
  void noteLabel() { ++stretch; }

  /// Fills in every use that was noted.
  void assign();

private:
  struct Lifetime {
    uint32_t stretch = 0;
    uint32_t firstInstruction = 0;
    uint32_t lastInstruction = 0;
    /// It is set before it is read, and no label lies between its uses.
    bool isBrief = false;
    Slot slot = SinkSlot;
  };

  Slot add(uint64_t bits);

  Program &program;
  std::vector<Use> uses;
  std::unordered_map<uint32_t, Lifetime> lifetimes;
  std::unordered_map<uint64_t, Slot> constants;
  uint32_t stretch = 0;
};

} // namespace ingot::sim::ptx
