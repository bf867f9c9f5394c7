// HIP's calls for capturing and replaying graphs.
#include "simulator/hip/Capture.h"
#include "simulator/hip/Replay.h"
#include "simulator/hip/Stream.h"

using namespace ingot::sim::hip;

namespace {

Outcome destroy(HandleTable<Graph> &table, void *handle) {
  INGOT_SIM_CHECK(table.find(handle));
  table.remove(handle);
  return {};
}

} // namespace

int hipStreamBeginCapture(void *handle, int mode) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_GET(stream, machine.findStream(handle));
    if (mode < 0 || mode > static_cast<int>(CaptureMode::Relaxed))
      return refuse(Code::InvalidValue, "the capture mode is {}; expected 0, 1 or 2", mode);
    return beginCapture(machine, *stream, static_cast<CaptureMode>(mode));
  });
}

int hipStreamEndCapture(void *handle, void **result) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(result, "the result"));
    *result = nullptr;
    INGOT_SIM_GET(stream, machine.findStream(handle));
    INGOT_SIM_GET(graph, endCapture(machine, *stream));
    *result = machine.graphs.add(std::make_shared<Graph>(std::move(graph)));
    return {};
  });
}

int hipGraphInstantiate(void **result, void *handle, void ** /*errorNode*/, char * /*log*/,
                        size_t /*logBytes*/) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(result, "the result"));
    INGOT_SIM_GET(graph, machine.findCurrent(machine.graphs, handle, "graph"));
    auto executable = std::make_shared<Graph>(*graph);
    executable->recorded = graph;
    *result = machine.executableGraphs.add(std::move(executable));
    return {};
  });
}

int hipGraphLaunch(void *handle, void *streamHandle) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_GET(graph, machine.findCurrent(machine.executableGraphs, handle, "graph"));
    INGOT_SIM_GET(stream, machine.findStream(streamHandle));
    for (const SharedWork &work : graph->work) {
      INGOT_SIM_CHECK(checkStillAlive(machine, *work));
      if (work->communicator && work->communicator->expired())
        return refuse(Code::InvalidHandle, "the communicator of {} was destroyed", work->label);
      // RCCL frees a plan with the recorded graph, and before ROCm 6.2 nothing else holds on to it.
      if (work->communicator && graph->recorded.expired() && graph->gpu < machine.amdGpus)
        return refuse(Code::InvalidHandle,
                      "the recorded graph, which owns the plan of {}, was destroyed", work->label);
    }
    return submitReplay(machine, *stream, graph);
  });
}

int hipGraphExecDestroy(void *handle) {
  return enter(__func__,
               [&](Machine &machine) { return destroy(machine.executableGraphs, handle); });
}

int hipGraphDestroy(void *handle) {
  return enter(__func__, [&](Machine &machine) { return destroy(machine.graphs, handle); });
}
