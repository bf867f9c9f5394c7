// Reads and writes vector operands for all lanes at once.
#pragma once

#include "simulator/machine/Wave.h"

#include <bit>

/// Marks a loop whose iterations are lanes: they do not depend on each other, even where a
/// destination is also a source.
#define INGOT_EACH_LANE                                                                            \
  _Pragma("clang loop vectorize(assume_safety) vectorize_width(8) interleave_count(2)")

namespace ingot::sim {

/// Room for an operand of up to 64 bits: the low words of all lanes, then the high words.
struct alignas(32) LaneBuffer {
  uint32_t words[2 * maxLanes];
};

void materialize(const Wave &wave, const Operand &operand, uint32_t *words);

/// The lanes of a source with its modifiers applied, either in place or in `buffer`.
inline const uint32_t *readLanes(const Wave &wave, const Operand &operand, LaneBuffer &buffer) {
  if (operand.plain)
    return wave.registers(operand);
  materialize(wave, operand, buffer.words);
  return buffer.words;
}

/// Writes `operand.words` registers, or the operand's part of one, in the lanes of `mask`.
void writeLanes(Wave &wave, const Operand &operand, const uint32_t *words, uint64_t mask);

/// Replaces the words of the lanes outside `mask`.
void fillOtherLanes(const Wave &wave, uint32_t *words, uint64_t mask, uint32_t value);

/// One bit for each lane whose word is not zero.
uint64_t packFlags(const Wave &wave, const uint32_t *flags);

template <class Visit>
void forEachLaneIn(uint64_t mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1)
    visit(static_cast<unsigned>(std::countr_zero(mask)));
}

} // namespace ingot::sim
