// Records stream work as a graph, and refuses the calls that a capture forbids.
#pragma once

#include "simulator/hip/Machine.h"

#include <string_view>

namespace ingot::sim::hip {

Outcome beginCapture(Machine &machine, Stream &stream, CaptureMode mode);
Answer<Graph> endCapture(Machine &machine, Stream &stream);

/// Adds a node after the capturing stream's frontier.
Outcome captureWork(Stream &stream, SharedWork work);

/// Makes a stream follow an event that was recorded in a capture, joining that capture if need be.
Outcome captureWait(Stream &stream, const Event &event);

Outcome checkNotRuined(const Capture &capture);

/// Ruins the capture and refuses the call. `action` is a phrase such as "an allocation".
Outcome ruinCapture(Capture &capture, Code code, std::string_view action);

/// Does that to every capture for which `forbids` holds.
Outcome ruinCaptures(Machine &machine, Code code, std::string_view action,
                     const std::function<bool(const Capture &)> &forbids);

/// For allocating, freeing and waiting, which the capturing thread may not do unless its capture is
/// Relaxed, and no thread may do during a Global one.
Outcome checkUnsafeCall(Machine &machine, std::string_view action);

/// For what any capture forbids to every thread.
Outcome checkNoCapture(Machine &machine, Code code, std::string_view action);

Outcome checkNullStreamUse(Machine &machine);

} // namespace ingot::sim::hip
