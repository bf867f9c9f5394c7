// Makes a job of a launch of PTX.
#include "simulator/ptx/Launch.h"

#include "simulator/ptx/Block.h"

#include <algorithm>

namespace ingot::sim::ptx {
namespace {

uint32_t warpsPerBlock(const Launch &launch) {
  return alignedUp(launch.block[0] * launch.block[1] * launch.block[2], warpSize) / warpSize;
}

/// Registers may allow fewer, but only the driver's assembler knows those.
uint64_t blocksOnCard(const Program &program, const Launch &launch) {
  uint32_t sharedBytes = program.sharedBytes + launch.dynamicLdsBytes + card::reservedSharedBytes;
  return card::multiprocessors * std::min({card::blocksPerMultiprocessor,
                                           card::warpsPerMultiprocessor / warpsPerBlock(launch),
                                           card::sharedBytesPerMultiprocessor / sharedBytes});
}

} // namespace

Expected<Counters> runEntry(const Entry &entry, const Launch &launch, Memory &memory,
                            const Options &options) {
  Expected<const Program *> decoded = entry.decoded();
  if (!decoded)
    return tl::unexpected(decoded.error());
  const Program &program = **decoded;
  std::deque<Block> blocks;
  auto prepare = [&](unsigned number, unsigned /*thread*/) -> Executor & {
    if (number == blocks.size())
      blocks.emplace_back();
    blocks[number].begin(entry.name, program, launch, memory, options);
    return blocks[number];
  };
  Expected<Counters> counters =
      runGrid({.kernelName = entry.name,
               .grid = launch.grid,
               .capacity = blocksOnCard(program, launch),
               .sites = static_cast<uint32_t>(program.instructions.size()),
               .describe = [&](uint32_t site) { return describe(program.instructions[site]); },
               .prepare = prepare},
              memory, options);
  if (counters)
    for (auto &[opcode, count] : counters->instructions)
      count = (count + warpSize - 1) / warpSize;
  return counters;
}

Costs sizeOf(const Launch &launch) {
  uint64_t blocks = uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
  return {.workgroups = blocks, .waves = blocks * warpsPerBlock(launch)};
}

} // namespace ingot::sim::ptx
