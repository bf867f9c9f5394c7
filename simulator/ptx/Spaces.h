// One block's view of PTX's state spaces. Every access passes through here and is checked.
#pragma once

#include "simulator/Dispatch.h"
#include "simulator/machine/AddressSpace.h"
#include "simulator/ptx/SharedHistory.h"
#include "simulator/ptx/Thread.h"

namespace ingot::sim::ptx {

/// Holds each byte XOR `mask`.
struct Place {
  std::byte *storage;
  uint64_t mask = 0;
};

inline void requireAligned(uint64_t address, unsigned bytes) {
  if ((address & (bytes - 1)) != 0)
    fault("it accesses {} bytes at {:#x}, which is misaligned", bytes, address);
}

class Spaces {
public:
  void beginLaunch(const Program &program, const Launch &launch, const Memory &memory,
                   const Options &options);
  void beginBlock(Monitor &monitor);

  /// Faults unless the bytes are aligned to their number, and the thread may use them so now.
  Place locate(Thread &thread, const Instruction &instruction, Space space, uint64_t address,
               unsigned bytes, Use use);
  /// The same for the one address of an instruction, whose base is the operand at `position`.
  Place locate(Thread &thread, const Instruction &instruction, unsigned position, unsigned bytes,
               Use use) {
    uint64_t address = thread.operand(instruction, position) + instruction.offsets[0];
    return locate(thread, instruction, instruction.space, address, bytes, use);
  }

  void order(const Thread &thread, uint8_t steps) {
    if (steps != 0 && monitor->takesTurns)
      monitor->order(thread.index, steps);
  }
  /// The threads, which are of one warp or else all that are left, have met at a barrier.
  void passBarrier(std::span<const uint32_t> threads, bool isOfWarp);

  /// The copy's data reaches shared memory only when it is finished.
  PendingCopy startCopy(Thread &thread, const Instruction &instruction, uint32_t address);
  void finishCopy(const Thread &thread, const PendingCopy &copy);
  void abandonCopy(const PendingCopy &copy);

  AddressSpace global;
  /// The last thread of this turn that seemed to wait for another block.
  const Thread *waiter = nullptr;

private:
  Place locateGlobal(const Thread &thread, const Instruction &instruction, uint64_t address,
                     unsigned bytes, Use use);
  Place locateVariable(Thread &thread, const Instruction &instruction, Space space,
                       uint64_t address, unsigned bytes, Use use);

  const Program *program = nullptr;
  std::span<const std::byte> arguments;
  Monitor *monitor = nullptr;
  /// The program's, with the launch's size for dynamic shared memory.
  std::vector<Variable> variables;
  std::vector<std::byte> shared;
  SharedHistory history;
  bool keepsHistory = true;
  bool checksWaits = true;
};

} // namespace ingot::sim::ptx
