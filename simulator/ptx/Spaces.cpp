// Finds the storage behind an address, and checks the access.
#include "simulator/ptx/Spaces.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ingot::sim::ptx {

constexpr std::byte freshByte{0xff};

void Spaces::beginLaunch(const Program &launched, const Launch &launch, const Memory &memory,
                         const Options &options) {
  program = &launched;
  arguments = launch.arguments;
  global.reset(memory, {});
  uint32_t dynamicStart = alignedUp(program->sharedBytes, 16);
  variables = program->variables;
  for (Variable &variable : variables) {
    if (variable.space == Space::Shared && variable.bytes == 0) {
      variable.offset = dynamicStart;
      variable.bytes = launch.dynamicLdsBytes;
    }
  }
  shared.resize(dynamicStart + launch.dynamicLdsBytes);
  checksWaits = options.checkWaits;
  keepsHistory = options.checkWaits || options.checkRaces;
  history.reset(shared.size(), program->narrowestSharedWrite,
                launch.block[0] * launch.block[1] * launch.block[2], options.checkRaces);
}

void Spaces::beginBlock(Monitor &blockMonitor) {
  monitor = &blockMonitor;
  waiter = nullptr;
  std::ranges::fill(shared, freshByte);
  history.passBarrier();
}

Place Spaces::locate(Thread &thread, const Instruction &instruction, Space space, uint64_t address,
                     unsigned bytes, Use use) {
  // A register of 32 bits may hold an address in these spaces.
  if (space != Space::Generic && space != Space::Global)
    address = static_cast<uint32_t>(address);
  requireAligned(address, bytes);
  if (space == Space::Generic && (address - genericWindow) >> 32 == 0)
    return locateVariable(thread, instruction, space, address - genericWindow, bytes, use);
  if (address >> 32 == 0)
    return locateVariable(thread, instruction, space == Space::Generic ? Space::Global : space,
                          address, bytes, use);
  return locateGlobal(thread, instruction, address, bytes, use);
}

Place Spaces::locateGlobal(const Thread &thread, const Instruction &instruction, uint64_t address,
                           unsigned bytes, Use use) {
  auto site = static_cast<uint32_t>(&instruction - program->instructions.data());
  Region &region = global.find(address, bytes, site);
  if (monitor->accessOne({thread.index, site, instruction.touch, bytes}, address))
    waiter = &thread;
  if (use != Use::Write)
    region.bytesLoaded[std::ranges::find(loadWidths, bytes) - loadWidths.begin()] += bytes;
  const Allocation &allocation = region.allocation;
  return {allocation.storage + (address - allocation.address),
          allocation.storageMask * uint64_t{0x100000001}};
}

/// `space` is generic for a variable of any space.
Place Spaces::locateVariable(Thread &thread, const Instruction &instruction, Space space,
                             uint64_t address, unsigned bytes, Use use) {
  // An address just below a variable is nearer to it than to the one before.
  size_t index = (address + maxVariableBytes / 2) >> variableShift;
  if (index == 0 || index >= variables.size() ||
      (space != Space::Generic && space != variables[index].space))
    addressFault("it accesses {} bytes at {:#x}, outside all {} memory", bytes, address,
                 nameOf(space));
  const Variable &variable = variables[index];
  auto inside = static_cast<int64_t>(address - variable.address);
  if (inside < 0 || inside + bytes > variable.bytes)
    addressFault("it accesses {} bytes at offset {}, outside the {} bytes of the {} variable {}",
                 bytes, inside, variable.bytes, nameOf(variable.space), variable.name);
  uint32_t offset = variable.offset + inside;
  if (variable.space == Space::Shared) {
    if (keepsHistory)
      history.note(thread.index, use, {offset, bytes}, instruction.line);
    return {&shared[offset]};
  }
  if (variable.space == Space::Local)
    return {thread.local + offset};
  if (use != Use::Read)
    addressFault("it writes the {} variable {}, which is read-only here", nameOf(variable.space),
                 variable.name);
  const std::byte *start =
      variable.space == Space::Param ? arguments.data() : program->constants.data();
  return {const_cast<std::byte *>(start + offset)};
}

void Spaces::passBarrier(std::span<const uint32_t> threads, bool isOfWarp) {
  if (isOfWarp) {
    uint32_t members = 0;
    for (uint32_t thread : threads)
      members |= 1U << thread % warpSize;
    history.passWarpBarrier(threads.front() / warpSize, members);
  } else {
    history.passBarrier();
  }
  if (monitor->takesTurns)
    monitor->barrier(threads);
}

PendingCopy Spaces::startCopy(Thread &thread, const Instruction &instruction, uint32_t address) {
  Place place = locate(thread, instruction, Space::Shared, address, instruction.count, Use::Write);
  auto offset = static_cast<uint32_t>(place.storage - shared.data());
  if (checksWaits)
    history.markCopy({offset, instruction.count}, instruction.line);
  return {&instruction, thread.committedGroups, offset};
}

void Spaces::abandonCopy(const PendingCopy &copy) {
  history.markCopy({copy.sharedOffset, copy.instruction->count}, 0);
}

void Spaces::finishCopy(const Thread &thread, const PendingCopy &copy) {
  abandonCopy(copy);
  const Instruction &instruction = *copy.instruction;
  if (keepsHistory)
    history.note(thread.index, Use::Write, {copy.sharedOffset, instruction.count},
                 instruction.line);
  std::memcpy(&shared[copy.sharedOffset], copy.data.data(), instruction.count);
}

} // namespace ingot::sim::ptx
