// Instructions that move values between lanes, other than DPP.
#include "simulator/instructions/Lanewise.h"
#include "simulator/machine/Fault.h"

#include <algorithm>

namespace ingot::sim {
namespace {

unsigned selectedLane(const Wave &wave, const Operand &operand) {
  return wave.read32(operand) & (wave.lanes - 1);
}

void readLane(Wave &wave, const Instruction &instruction) {
  wave.scalars[instruction.destination.value] =
      wave.registers(instruction.sources[0])[selectedLane(wave, instruction.sources[1])];
}

void readFirstLane(Wave &wave, const Instruction &instruction) {
  unsigned lane = std::countr_zero(wave.exec()) % 64;
  LaneBuffer buffer;
  wave.scalars[instruction.destination.value] =
      readLanes(wave, instruction.sources[0], buffer)[lane];
}

void writeLane(Wave &wave, const Instruction &instruction) {
  wave.registers(instruction.destination)[selectedLane(wave, instruction.sources[1])] =
      wave.read32(instruction.sources[0]);
}

/// Adds the number of mask bits that belong to lower lanes.
template <unsigned FirstLane>
void countLowerLanes(Wave &wave, const Instruction &instruction) {
  LaneBuffer buffers[3];
  const uint32_t *masks = readLanes(wave, instruction.sources[0], buffers[0]);
  const uint32_t *bases = readLanes(wave, instruction.sources[1], buffers[1]);
  for (unsigned lane = 0; lane < wave.lanes; ++lane) {
    uint32_t lower = ((uint64_t{1} << lane) - 1) >> FirstLane;
    buffers[2].words[lane] = bases[lane] + std::popcount(masks[lane] & lower);
  }
  writeLanes(wave, instruction.destination, buffers[2].words, wave.exec());
}

/// What a lane does when its source lane is inactive. These are v_permlane's two op_sel bits.
enum InactiveSource : uint32_t { SkipLane = 0, FetchAnyway = 1, ReadZero = 2 };

template <class SourceOf>
void gatherLanes(Wave &wave, const Instruction &instruction, SourceOf sourceOf) {
  const uint32_t *values = wave.registers(instruction.sources[0]);
  uint64_t exec = wave.exec();
  LaneBuffer result;
  size_t lanes = wave.laneCount();
  for (unsigned lane = 0; lane < lanes; ++lane)
    result.words[lane] = values[sourceOf(lane)];
  if (exec != wave.allLanes && !(instruction.immediate & FetchAnyway)) {
    uint64_t valid = 0;
    for (unsigned lane = 0; lane < lanes; ++lane)
      valid |= ((exec >> sourceOf(lane)) & 1) << lane;
    fillOtherLanes(wave, result.words, valid, 0);
    if (!(instruction.immediate & ReadZero))
      exec &= valid;
  }
  writeLanes(wave, instruction.destination, result.words, exec);
}

/// `RowFlip` is 16 to read from the neighbouring row.
template <unsigned RowFlip>
void permuteRows(Wave &wave, const Instruction &instruction) {
  uint64_t selectors =
      wave.read32(instruction.sources[1]) | uint64_t{wave.read32(instruction.sources[2])} << 32;
  gatherLanes(wave, instruction, [=](unsigned lane) {
    return ((lane & ~15U) ^ RowFlip) | ((selectors >> (lane % 16 * 4)) & 15);
  });
}

template <unsigned RowFlip>
void permuteRowsByLane(Wave &wave, const Instruction &instruction) {
  const uint32_t *selectors = wave.registers(instruction.sources[1]);
  gatherLanes(wave, instruction,
              [=](unsigned lane) { return ((lane & ~15U) ^ RowFlip) | (selectors[lane] & 15); });
}

/// Swaps the odd groups of `Size` lanes in the first register with the even groups in the second.
template <unsigned Size>
void swapGroups(Wave &wave, const Instruction &instruction) {
  if (wave.exec() != wave.allLanes)
    fault("the simulator implements this swap only with all lanes active");
  uint32_t *first = wave.registers(instruction.destination);
  uint32_t *second = wave.registers(instruction.sources[0]);
  for (unsigned lane = 0; lane < wave.lanes; lane += 2 * Size)
    std::swap_ranges(second + lane, second + lane + Size, first + lane + Size);
}

Definition withOperands(Handler execute) {
  return [execute](Binder &binder) {
    Instruction instruction{.execute = execute, .destination = binder.takeDestination()};
    for (unsigned index = 0; index < 3 && binder.remainingOperands() != 0; ++index)
      instruction.sources[index] = binder.takeSource();
    instruction.immediate = binder.takeBits("op_sel").bits;
    binder.emit(instruction);
  };
}

/// Maps a lane to the lane that its address selects. RDNA permutes within 32 lanes, even in a wave
/// of 64.
auto addressedLanes(const Wave &wave, const Instruction &instruction) {
  unsigned reach = wave.program->kernel->owner->processor().waveSize() - 1;
  const uint32_t *addresses = wave.registers(instruction.sources[1]);
  return [reach, addresses, offset = instruction.offset](unsigned lane) {
    return (lane & ~reach) | ((addresses[lane] + offset) / 4 & reach);
  };
}

void pullFromLanes(Wave &wave, const Instruction &instruction) {
  gatherLanes(wave, instruction, addressedLanes(wave, instruction));
}

void pushToLanes(Wave &wave, const Instruction &instruction) {
  LaneBuffer result{};
  auto targetOf = addressedLanes(wave, instruction);
  forEachLaneIn(wave.exec(), [&](unsigned lane) {
    result.words[targetOf(lane)] = wave.registers(instruction.sources[0])[lane];
  });
  writeLanes(wave, instruction.destination, result.words, wave.exec());
}

Definition addressedPermute(Handler execute) {
  return [execute](Binder &binder) {
    Instruction instruction{.execute = execute,
                            .destination = binder.takeDestination(),
                            .offset = static_cast<int32_t>(binder.takeInteger("offset")),
                            .immediate = ReadZero};
    instruction.sources[1] = binder.takeSource();
    instruction.sources[0] = binder.takeSource();
    binder.emitQueued(instruction, LdsQueue);
  };
}

void swizzleQuads(Wave &wave, const Instruction &instruction) {
  unsigned picks = instruction.offset;
  gatherLanes(wave, instruction,
              [=](unsigned lane) { return (lane & ~3U) | ((picks >> (lane % 4 * 2)) & 3); });
}

void swizzleByMasks(Wave &wave, const Instruction &instruction) {
  unsigned keep = bitField(instruction.offset, 4, 0) | 32;
  unsigned set = bitField(instruction.offset, 9, 5);
  unsigned flip = bitField(instruction.offset, 14, 10);
  gatherLanes(wave, instruction, [=](unsigned lane) { return ((lane & keep) | set) ^ flip; });
}

void bindSwizzle(Binder &binder) {
  // LLVM prints the pattern by name; the encoding has it as bits.
  binder.ignoreModifiers({"offset"});
  unsigned pattern = bitField(binder.source.firstWord, 15, 0);
  if (pattern >= 0xc000)
    fault("the simulator does not implement the rotate and FFT swizzles");
  binder.emitQueued({.execute = pattern & 0x8000 ? swizzleQuads : swizzleByMasks,
                     .destination = binder.takeDestination(),
                     .sources = {binder.takeSource()},
                     .offset = static_cast<int32_t>(pattern),
                     .immediate = ReadZero},
                    LdsQueue);
}

} // namespace

void defineCrossLane(Table &table) {
  table.define("v_readlane_b32", withOperands(readLane));
  table.define("v_readfirstlane_b32", withOperands(readFirstLane));
  table.define("v_writelane_b32", withOperands(writeLane));
  table.define("v_mbcnt_lo_u32_b32", withOperands(countLowerLanes<0>));
  table.define("v_mbcnt_hi_u32_b32", withOperands(countLowerLanes<32>));
  table.define("v_permlane16_b32", withOperands(permuteRows<0>));
  table.define("v_permlanex16_b32", withOperands(permuteRows<16>));
  table.define("v_permlane16_var_b32", withOperands(permuteRowsByLane<0>));
  table.define("v_permlanex16_var_b32", withOperands(permuteRowsByLane<16>));
  table.define("v_permlane16_swap_b32", withOperands(swapGroups<16>));
  table.define("v_permlane32_swap_b32", withOperands(swapGroups<32>));
  table.define("ds_bpermute_b32", addressedPermute(pullFromLanes));
  table.define("ds_permute_b32", addressedPermute(pushToLanes));
  table.define("ds_swizzle_b32", bindSwizzle);
}

} // namespace ingot::sim
