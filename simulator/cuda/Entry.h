// The ways into the machine that CUDA's calls take. HIP numbers its errors as CUDA does, and most
// of its calls mean the same, so a CUDA call checks what differs and leaves the rest to its twin.
#pragma once

#include "simulator/cuda/Calls.h"
#include "simulator/hip/Machine.h"

namespace ingot::sim::cuda {

using hip::Answer;
using hip::Code;
using hip::Machine;
using hip::Outcome;
using hip::refuse;
using hip::requireNonNull;

using Body = std::function<Outcome(Machine &)>;

/// Runs `body` under the simulator's lock, once cuInit has been called.
int enterStarted(const char *call, const Body &body);
/// The same for a thread that has a current context, whose GPU is then the machine's current one.
int enterContext(const char *call, const Body &body);

/// Runs `check` in the context, and then HIP's call, whose refusal is reported under `call`.
int forward(const char *call, const Body &check, const std::function<int()> &twin);
int forward(const char *call, const std::function<int()> &twin);

/// A null `context` leaves the thread without one.
void setThreadContext(void *context);

} // namespace ingot::sim::cuda
