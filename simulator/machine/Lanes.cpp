// Applies operand parts, modifiers and lane masks, eight lanes at a time.
#include "simulator/machine/Lanes.h"

#include <cstring>

namespace ingot::sim {
namespace {

constexpr unsigned groupLanes = 8;
using Group = uint32_t __attribute__((ext_vector_type(groupLanes)));
using SignedGroup = int32_t __attribute__((ext_vector_type(groupLanes)));
using ShortGroup = uint16_t __attribute__((ext_vector_type(groupLanes)));
using HalfGroup = _Float16 __attribute__((ext_vector_type(groupLanes)));
using FloatGroup = float __attribute__((ext_vector_type(groupLanes)));
using BitGroup = bool __attribute__((ext_vector_type(groupLanes)));
using Part = Operand::Part;

Group load(const uint32_t *words) {
  Group group;
  std::memcpy(&group, words, sizeof group);
  return group;
}

/// Sets each group of lanes to `compute(first lane)`.
template <class Compute>
void setGroups(const Wave &wave, uint32_t *words, Compute compute) {
  auto setHalfWave = [&](unsigned first) {
#pragma unroll
    for (unsigned step = 0; step < 32; step += groupLanes) {
      Group group = compute(first + step);
      std::memcpy(words + first + step, &group, sizeof group);
    }
  };
  bool isWide = wave.lanes == 64;
  setHalfWave(0);
  if (isWide)
    setHalfWave(32);
}

/// All ones in each lane of the group whose bit is set.
Group expandMask(uint64_t mask, unsigned firstLane) {
  Group bits = Group{1, 2, 4, 8, 16, 32, 64, 128} << (firstLane % 32);
  auto word = static_cast<uint32_t>(firstLane < 32 ? mask : mask >> 32);
  return std::bit_cast<Group>((bits & word) == bits);
}

Group select(Group mask, Group chosen, Group other) { return (chosen & mask) | (other & ~mask); }

Group extendSign(Group group, unsigned shift, unsigned bits) {
  auto atTop = std::bit_cast<SignedGroup>(group << (32 - shift - bits));
  return std::bit_cast<Group>(atTop >> static_cast<int>(32 - bits));
}

uint32_t lowBits(unsigned count) { return ~0U >> (32 - count); }

/// Calls `use` with the function that extracts the operand's part, so that the choice is made
/// outside the loop over lanes.
template <class Use>
[[gnu::always_inline]] inline void withPartReader(const Operand &operand, Use use) {
  unsigned shift = operand.shift;
  unsigned bits = operand.bits;
  switch (operand.part) {
  case Part::Field:
    return use([=](Group group) { return (group >> shift) & lowBits(bits); });
  case Part::SignedField:
    return use([=](Group group) { return extendSign(group, shift, bits); });
  case Part::Halves:
    return use([=](Group group) { return ((group >> shift) & 0xffff) | (group >> bits) << 16; });
  case Part::WidenedHalf:
    return use([=](Group group) {
      auto halves = std::bit_cast<HalfGroup>(__builtin_convertvector(group >> shift, ShortGroup));
      return std::bit_cast<Group>(__builtin_convertvector(halves, FloatGroup));
    });
  default:
    return use([](Group group) { return group; });
  }
}

} // namespace

void materialize(const Wave &wave, const Operand &operand, uint32_t *words) {
  if (operand.part == Part::LaneBit) {
    uint64_t mask = wave.read64(operand);
    return setGroups(wave, words, [=](unsigned lane) { return expandMask(mask, lane); });
  }

  uint32_t keep = ~operand.clearMask;
  uint32_t flip = operand.flipMask;
  if (operand.file != Operand::File::Vector) {
    Group top = wave.read32(operand);
    if (operand.words == 2) {
      setGroups(wave, words, [=](unsigned) { return top; });
      words += wave.lanes;
      top = static_cast<uint32_t>(wave.read64(operand) >> 32);
    }
    withPartReader(operand, [&](auto readPart) { top = (readPart(top) & keep) ^ flip; });
    return setGroups(wave, words, [=](unsigned) { return top; });
  }

  const uint32_t *source = wave.registers(operand);
  if (operand.words == 2) {
    setGroups(wave, words, [=](unsigned lane) { return load(source + lane); });
    words += wave.lanes;
    source += wave.lanes;
  }
  withPartReader(operand, [&](auto readPart) {
    setGroups(wave, words,
              [=](unsigned lane) { return (readPart(load(source + lane)) & keep) ^ flip; });
  });
}

void writeLanes(Wave &wave, const Operand &operand, const uint32_t *words, uint64_t mask) {
  uint32_t *target = wave.registers(operand);
  if (operand.part == Part::Whole) {
    for (unsigned index = 0; index < operand.words; ++index) {
      setGroups(wave, target, [=](unsigned lane) {
        return select(expandMask(mask, lane), load(words + lane), load(target + lane));
      });
      target += wave.lanes;
      words += wave.lanes;
    }
    return;
  }

  unsigned shift = operand.shift;
  unsigned bits = operand.bits;
  uint32_t field = lowBits(bits) << shift;
  uint32_t written = operand.part == Part::MergedField ? field : ~0U;
  uint32_t kept = operand.part == Part::SignedField ? ~0U : field;
  setGroups(wave, target, [=](unsigned lane) {
    Group placed = (extendSign(load(words + lane), 0, bits) << shift) & kept;
    return select(expandMask(mask, lane) & written, placed, load(target + lane));
  });
}

void fillOtherLanes(const Wave &wave, uint32_t *words, uint64_t mask, uint32_t value) {
  if (mask == wave.allLanes)
    return;
  setGroups(wave, words, [=](unsigned lane) {
    return select(expandMask(mask, lane), load(words + lane), value);
  });
}

uint64_t packFlags(const Wave &wave, const uint32_t *flags) {
  uint64_t mask = 0;
  for (unsigned lane = 0; lane < wave.laneCount(); lane += groupLanes) {
    auto bits = __builtin_convertvector(load(flags + lane), BitGroup);
    mask |= uint64_t{std::bit_cast<uint8_t>(bits)} << lane;
  }
  return mask;
}

} // namespace ingot::sim
