// What libingot_sim.so exports beside HIP's own calls. Results are HIP error codes.
#pragma once

#include "support/LaunchCosts.h"

#include <cstddef>
#include <cstdint>

extern "C" {

struct IngotSimInstructionCount {
  const char *mnemonic;
  std::uint64_t executed;
};

struct IngotSimLoadCount {
  /// The address that hipMalloc or hipHostMalloc returned.
  std::uint64_t allocation;
  ingot::sim::BytesByWidth bytes;
};

struct IngotSimLaunch {
  const char *kernel;
  const IngotSimInstructionCount *instructions;
  std::size_t instructionCount;
  const IngotSimLoadCount *loads;
  std::size_t loadCount;
  ingot::sim::Costs costs;
};

/// Starts a fresh machine from the environment, with `devices` in place of INGOT_SIM_DEVICES unless
/// null. While any stream, allocation or communicator lives, the machine stays, and asking for
/// other GPUs fails.
int ingotSimSelectDevices(const char *devices);

/// Discards the machine with all that is on it. The next call reads the environment again.
void ingotSimReset();

/// Why this thread's latest failed call failed. Valid until its next failure.
const char *ingotSimLastFault();

/// Whether that text also goes to stderr, as it does at first.
void ingotSimPrintFaults(int enabled);

/// Starts or stops keeping counters for the launches that run on `stream`.
int ingotSimCountLaunches(void *stream, int enabled);

/// Makes a counting stream run only what its counts need, so that kernels' results are no longer
/// right: a sample of each grid, and of launches that differ only in pointers, the first since the
/// counters were taken. The others repeat its counts, with its allocations.
int ingotSimSampleLaunches(void *stream, int enabled);

/// Passes each launch that has run on `stream` since the last call to `visit`, in order. The
/// pointers are valid during the visit, which must not call the simulator.
int ingotSimTakeCounters(void *stream, void (*visit)(void *context, const IngotSimLaunch *launch),
                         void *context);
}
