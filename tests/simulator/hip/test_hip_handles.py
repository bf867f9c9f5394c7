"""The simulator refuses handles of another device, and anything that was destroyed."""

from ctypes import byref, c_int, c_void_p

import pytest

from harness.hip_client import DEVICE_TO_DEVICE, on_another_thread


def test_objects_under_another_current_device(hip, module, store_kernel):
    stream, event, out = hip.stream(), hip.event(), hip.malloc()
    hip.ok(hip.SetDevice(1))
    wrong = "current device is 1"
    hip.refused(hip.ModuleGetFunction(byref(c_void_p()), module, b"store"), 400, wrong)
    hip.refused(hip.ModuleUnload(module), 400, wrong)
    hip.refused(hip.StreamSynchronize(stream), 400, wrong)
    hip.refused(hip.MemsetAsync(out, 0, 4, stream), 400, wrong)
    hip.refused(hip.EventRecord(event, hip.stream()), 400, wrong)
    hip.refused(hip.launch(store_kernel, out, 1, stream=stream), 400, wrong)
    hip.refused(hip.launch(store_kernel, out, 1, stream=hip.stream()), 101, "loaded for device 0")


def test_each_thread_starts_on_device_0(hip):
    def current():
        device = c_int(-1)
        hip.ok(hip.GetDevice(byref(device)))
        return device.value

    hip.ok(hip.SetDevice(1))
    stream = hip.stream()
    assert (current(), on_another_thread(current)) == (1, 0)
    assert on_another_thread(lambda: hip.StreamSynchronize(stream)) == 400
    assert hip.SetDevice(2) == 101


def test_destroyed_handles(hip, module, store_kernel):
    stream, event = hip.stream(), hip.event()
    capturing = hip.capturing()
    _, graph = hip.end_capture(capturing)
    executable = hip.create(hip.GraphInstantiate, graph, None, None, 0)
    for destroy, handle in [
        (hip.StreamDestroy, stream),
        (hip.EventDestroy, event),
        (hip.ModuleUnload, module),
        (hip.GraphDestroy, graph),
        (hip.GraphExecDestroy, executable),
    ]:
        hip.ok(destroy(handle))
        hip.refused(destroy(handle), 400, "destroyed")
    hip.refused(hip.StreamSynchronize(stream), 400, "stream was destroyed")
    hip.refused(hip.EventRecord(event, 0), 400, "event was destroyed")
    hip.refused(hip.launch(store_kernel, hip.malloc(), 1), 400, "function was destroyed")
    hip.refused(hip.GraphLaunch(executable, 0), 400, "graph was destroyed")


def test_bad_frees(hip):
    buffer, pinned = hip.malloc(64), hip.pinned()
    hip.refused(hip.Free(buffer + 16), 1, "inside an allocation")
    hip.refused(hip.HostFree(buffer), 1, "use hipFree")
    hip.refused(hip.Free(byref(pinned)), 1, "use hipHostFree")
    hip.ok(hip.Free(buffer))
    hip.refused(hip.Free(buffer), 1, "already freed")
    hip.ok(hip.Free(None))


@pytest.mark.parametrize("gone", ["argument", "copy source", "module"])
def test_graph_replayed_after_its_parts_are_gone(hip, module, store_kernel, gone):
    out, source, destination = hip.malloc(), hip.malloc(), hip.malloc()
    stream = hip.capturing()
    hip.ok(hip.launch(store_kernel, out, 1, stream=stream))
    hip.ok(hip.MemcpyAsync(destination, source, 4, DEVICE_TO_DEVICE, stream))
    graph = hip.instantiate(stream)
    if gone == "module":
        hip.ok(hip.ModuleUnload(module))
        hip.refused(hip.GraphLaunch(graph, stream), 400, "module of kernel store was unloaded")
    else:
        hip.ok(hip.Free(out if gone == "argument" else source))
        hip.refused(hip.GraphLaunch(graph, stream), 700, "was freed")


def test_module_unloaded_under_a_queued_launch(hip, module, store_kernel):
    hip.ok(hip.launch(store_kernel, hip.malloc(), 1))
    hip.ok(hip.ModuleUnload(module))
    hip.refused(hip.DeviceSynchronize(), 400, "unloaded before it ran")
