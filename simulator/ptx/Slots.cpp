// Gives a kernel's registers and constants their slots.
#include "simulator/ptx/Slots.h"

#include <limits>

namespace ingot::sim::ptx {

constexpr uint64_t freshRegister = ~uint64_t{0};

Slots::Slots(Program &program) : program(program) {
  program.slots.assign(FirstFreeSlot, freshRegister);
}

Slot Slots::add(uint64_t bits) {
  if (program.slots.size() > std::numeric_limits<Slot>::max())
    reject("it has more than {} lasting registers and constants", program.slots.size());
  program.slots.push_back(bits);
  return program.slots.size() - 1;
}

Slot Slots::constant(uint64_t bits) {
  Slot &slot = constants[bits];
  return slot != SinkSlot ? slot : slot = add(bits);
}

void Slots::note(const Use &use) {
  auto [entry, isNew] = lifetimes.try_emplace(use.registerId);
  Lifetime &lifetime = entry->second;
  if (isNew)
    lifetime = {.stretch = stretch, .firstInstruction = use.instruction, .isBrief = true};
  // What its first instruction reads, an earlier turn of a loop may have left.
  if (lifetime.stretch != stretch || (!use.defines && lifetime.firstInstruction == use.instruction))
    lifetime.isBrief = false;
  lifetime.lastInstruction = use.instruction;
  uses.push_back(use);
}

void Slots::assign() {
  std::vector<Slot> unused;
  std::vector<Slot> ending;
  uint32_t current = 0;
  for (const Use &use : uses) {
    // A slot is free from the next instruction on, so no result overwrites another's source.
    if (use.instruction != current) {
      unused.insert(unused.end(), ending.begin(), ending.end());
      ending.clear();
      current = use.instruction;
    }
    Lifetime &lifetime = lifetimes[use.registerId];
    if (lifetime.slot == SinkSlot && lifetime.isBrief && !unused.empty()) {
      lifetime.slot = unused.back();
      unused.pop_back();
    } else if (lifetime.slot == SinkSlot) {
      lifetime.slot = add(freshRegister);
    }
    if (lifetime.isBrief && lifetime.lastInstruction == current) {
      ending.push_back(lifetime.slot);
      lifetime.isBrief = false;
    }
    Instruction &instruction = program.instructions[current];
    (use.position == guardPosition ? instruction.guard : instruction.operands[use.position]) =
        lifetime.slot;
  }
}

} // namespace ingot::sim::ptx
