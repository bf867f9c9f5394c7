// Moves bytes between lanes and memory, the same way for every address space.
#pragma once

#include "simulator/decode/Binder.h"
#include "simulator/machine/Lds.h"

#include <span>

namespace ingot::sim {

enum class Direction : uint8_t { Load, Store, Atomic };

constexpr Lds::Access ldsAccessOf(Direction direction) {
  return direction == Direction::Load    ? Lds::Read
         : direction == Direction::Store ? Lds::Write
                                         : Lds::Atomic;
}

/// What a memory instruction moves for each lane.
struct Transfer {
  enum class Half : uint8_t { None, Low, High };

  Direction direction = Direction::Load;
  uint8_t bytes = 4;
  bool signExtend = false;
  Half half = Half::None; ///< The d16 forms use one half of a register.
  AtomicUpdate update = nullptr;
};

/// A transfer with the ends of its mnemonics. Each has spaces between its spellings.
struct NamedTransfer {
  std::string_view memoryNames; ///< After global_, flat_, scratch_ or buffer_.
  std::string_view ldsNames;    ///< After ds_. For an atomic, `*` stands for an optional "rtn_".
  Transfer transfer;
};

std::span<const NamedTransfer> allTransfers();

/// The places in `Instruction::sources` of a memory instruction's operands.
enum MemorySource : unsigned { AddressSource, DataSource, BaseSource, ExtraSource };

/// Fills in what `transfer` decides, once the instruction has its destination and data.
void applyTransfer(Instruction &instruction, const Transfer &transfer);

/// Where the lanes of one access go. Every lane has a valid offset, whether it is in `lanes` or
/// not.
struct Window {
  std::byte *base;
  const uint32_t *offsets;
  uint64_t lanes;
  uint32_t storageMask = 0; ///< See `Allocation`.
};

void loadLanes(Wave &wave, const Instruction &instruction, const Operand &destination,
               const Window &window);
void storeLanes(Wave &wave, const Instruction &instruction, const Operand &data,
                const Window &window);
/// A compare-and-swap has its comparand in `compare`.
void updateLanes(Wave &wave, const Instruction &instruction, const uint32_t *compare,
                 const Window &window);

} // namespace ingot::sim
