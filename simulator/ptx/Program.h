// A kernel as ready-made instructions, whose operands are slots of a thread.
#pragma once

#include "simulator/ptx/Declaration.h"
#include "simulator/races/Monitor.h"

#include <array>
#include <span>

namespace ingot::sim::ptx {

struct Instruction;
struct Meeting;
struct Thread;

constexpr unsigned warpSize = 32;

/// Returns the thread's next instruction, or null once it has set the state in which it stops.
using Handler = const Instruction *(*)(Thread & thread, const Instruction &instruction);
/// Runs when all the members have arrived.
using WarpHandler = void (*)(Meeting &meeting);

/// Registers, special registers and constants all have slots. The bits above an operand's type mean
/// nothing, so every reader cuts them off.
using Slot = uint16_t;

/// The first slots. Each of the first four special registers is followed by its y and z.
enum FixedSlot : Slot {
  SinkSlot = 0,
  ThreadIdSlot = 1,
  BlockSizeSlot = 4,
  BlockIdSlot = 7,
  GridSizeSlot = 10,
  LaneIdSlot = 13,
  FirstFreeSlot,
};

struct FloatSources {
  double a = 0, b = 0, c = 0;
  Rounding rounding = Rounding::Nearest;
};

struct Instruction {
  Handler run = nullptr;
  /// The sink if there is none.
  Slot guard = SinkSlot;
  bool isGuardNegated = false;
  /// Of a vector's elements, or of sources.
  uint8_t count = 1;
  /// In the order in which they are written.
  std::array<Slot, 14> operands{};
  /// Of each address from its base, or of a branch's target from the branch.
  std::array<int32_t, 2> offsets{};
  Space space = Space::Generic;
  Touch touch = Touch::Read;
  /// The steps of a release that comes before it, and of an acquire after it.
  uint8_t stepsBefore = 0;
  uint8_t stepsAfter = 0;
  FloatMode mode;
  /// Tells apart the forms that share a handler.
  uint32_t variant = 0;
  const Type *type = nullptr;
  const Type *sourceType = nullptr;
  double (*formula)(const FloatSources &) = nullptr;
  WarpHandler runOnWarp = nullptr;

  uint32_t line = 0;
  /// From its guard to its last operand.
  std::string_view text;
  std::string_view opcode;
};

/// As in "`mov.b32 %r1, 0` at line 12".
std::string describe(const Instruction &instruction);

/// Each variable has a megabyte of addresses to itself, so that no access strays into a neighbour.
constexpr unsigned variableShift = 20;
/// What `cvta` adds to the address of a variable that is not global.
constexpr uint64_t genericWindow = uint64_t{1} << 56;

struct Variable {
  std::string_view name;
  Space space = Space::Generic;
  /// No better aligned than the variable is declared to be.
  uint32_t address = 0;
  uint32_t bytes = 0;
  /// In the storage of its state space.
  uint32_t offset = 0;
};

struct Program {
  std::vector<Instruction> instructions;
  /// A thread's slots when it starts: the constants, and all ones in registers.
  std::vector<uint64_t> slots;
  /// Those that it names, by their address shifted by `variableShift`. The first is none.
  std::vector<Variable> variables{1};
  /// The values of the module's variables, global ones too.
  std::vector<std::byte> constants;
  uint32_t sharedBytes = 0;
  uint32_t localBytes = 0;
  /// The fewest bytes that any instruction may write to shared memory.
  unsigned narrowestSharedWrite = 16;
};

} // namespace ingot::sim::ptx
