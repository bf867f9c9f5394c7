// Queues a graph's work, and hides copies from it where INGOT_SIM_STALE_REPLAY asks for that.
#pragma once

#include "simulator/hip/Machine.h"

namespace ingot::sim::hip {

Outcome submitReplay(Machine &machine, Stream &stream, const std::shared_ptr<Graph> &graph);

/// Called just before a copy from the host writes this range of device memory.
void noteCopyToDevice(Machine &machine, const Stream &stream, uint64_t address, uint64_t bytes);

} // namespace ingot::sim::hip
