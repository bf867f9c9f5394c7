// Runs one kernel of PTX over a grid.
#pragma once

#include "simulator/Dispatch.h"
#include "simulator/ptx/Module.h"

namespace ingot::sim::ptx {

/// An H100 SXM, from the CUDA programming guide's table for compute capability 9.0.
namespace card {
constexpr unsigned multiprocessors = 132;
constexpr uint32_t blocksPerMultiprocessor = 32;
constexpr uint32_t warpsPerMultiprocessor = 64;
constexpr uint32_t sharedBytesPerMultiprocessor = 228 * 1024;
/// The driver takes this much from each block.
constexpr uint32_t reservedSharedBytes = 1024;
/// What a block may have unless its kernel opts in to more dynamic memory.
constexpr uint32_t plainSharedBytes = 48 * 1024;
constexpr uint32_t mostSharedBytes = sharedBytesPerMultiprocessor - reservedSharedBytes;
} // namespace card

/// As `sim::dispatch`. A count of instructions is that of all threads, in whole warps, and there
/// are none unless `options.countCosts` is set.
Expected<Counters> runEntry(const Entry &entry, const Launch &launch, Memory &memory,
                            const Options &options);

/// Only the numbers of blocks and warps: nothing prices PTX.
Costs sizeOf(const Launch &launch);

} // namespace ingot::sim::ptx
