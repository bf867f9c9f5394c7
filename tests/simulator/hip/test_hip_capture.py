"""The simulator refuses each call that a stream capture forbids, and ruins the capture."""

from ctypes import byref, c_int, c_void_p
from types import SimpleNamespace

import pytest

from harness.hip_client import (
    DEVICE_TO_DEVICE,
    DEVICE_TO_HOST,
    GLOBAL,
    HOST_TO_DEVICE,
    RELAXED,
    THREAD_LOCAL,
    on_another_thread,
)

MODES = {"global": GLOBAL, "thread-local": THREAD_LOCAL, "relaxed": RELAXED}

UNSAFE = {
    "Malloc": lambda hip, it: hip.Malloc(byref(c_void_p()), 4),
    "Free": lambda hip, it: hip.Free(it.spare),
    "HostMalloc": lambda hip, it: hip.HostMalloc(byref(c_void_p()), 4, 0),
    "HostFree": lambda hip, it: hip.HostFree(byref(it.pinned)),
    "sync of another stream": lambda hip, it: hip.StreamSynchronize(it.other),
    "query of another stream": lambda hip, it: hip.StreamQuery(it.other),
}

ALWAYS_FORBIDDEN = {
    "StreamSynchronize": (900, lambda hip, it: hip.StreamSynchronize(it.stream)),
    "StreamQuery": (900, lambda hip, it: hip.StreamQuery(it.stream)),
    "DeviceSynchronize": (900, lambda hip, it: hip.DeviceSynchronize()),
    "Memcpy": (906, lambda hip, it: hip.Memcpy(it.buffer, it.spare, 4, DEVICE_TO_DEVICE)),
    "Memset": (906, lambda hip, it: hip.Memset(it.buffer, 0, 4)),
    "Memset on another device": (906, lambda hip, it: hip.SetDevice(1) or hip.Memset(8, 0, 4)),
    "null-stream launch": (906, lambda hip, it: hip.launch(it.kernel, it.buffer, 1)),
    "null-stream copy": (906, lambda hip, it: hip.MemcpyAsync(it.buffer, it.spare, 4, 3, 0)),
    "EventQuery": (907, lambda hip, it: hip.EventQuery(hip.event(it.stream))),
    "EventSynchronize": (907, lambda hip, it: hip.EventSynchronize(hip.event(it.stream))),
    "module load": (900, lambda hip, it: hip.try_load(it.image)),
    "pageable copy": (
        900,
        lambda hip, it: hip.MemcpyAsync(it.buffer, byref(c_int()), 4, HOST_TO_DEVICE, it.stream),
    ),
}


@pytest.fixture
def it(hip, image, store_kernel):
    """Objects that were made before the capture."""
    return SimpleNamespace(
        stream=hip.stream(),
        other=hip.stream(),
        buffer=hip.word(0),
        spare=hip.word(0),
        pinned=hip.pinned(),
        kernel=store_kernel,
        image=image,
    )


def assert_ruined(hip, it):
    hip.refused(hip.launch(it.kernel, it.buffer, 1, stream=it.stream), 901, "ruined by")
    assert hip.end_capture(it.stream) == (901, None)
    hip.ok(hip.StreamSynchronize(it.stream))


@pytest.mark.parametrize("call", UNSAFE)
@pytest.mark.parametrize(
    "mode, same_thread, allowed",
    [
        ("global", True, False),
        ("global", False, False),
        ("thread-local", True, False),
        ("thread-local", False, True),
        ("relaxed", True, True),
    ],
)
def test_unsafe_call(hip, it, call, mode, same_thread, allowed):
    hip.ok(hip.StreamBeginCapture(it.stream, MODES[mode]))
    action = UNSAFE[call]
    code = action(hip, it) if same_thread else on_another_thread(lambda: action(hip, it))
    if allowed:
        assert (code, hip.end_capture(it.stream)[0]) == (0, 0)
    else:
        assert code == 900
        assert_ruined(hip, it)


@pytest.mark.parametrize("call", ALWAYS_FORBIDDEN)
def test_forbidden_even_to_another_thread_when_relaxed(hip, it, call):
    hip.ok(hip.StreamBeginCapture(it.stream, RELAXED))
    code, action = ALWAYS_FORBIDDEN[call]
    assert on_another_thread(lambda: action(hip, it)) == code
    assert_ruined(hip, it)


@pytest.mark.parametrize("mode, code", [("global", 900), ("thread-local", 0)])
def test_query_of_an_unrelated_event(hip, mode, code):
    event = hip.event()
    hip.capturing(MODES[mode])
    assert hip.EventQuery(event) == code


def test_begin_and_end_must_pair(hip):
    assert hip.StreamBeginCapture(0, GLOBAL) == 900
    assert hip.end_capture(hip.stream()) == (401, None)
    assert hip.StreamBeginCapture(hip.capturing(), GLOBAL) == 401


@pytest.mark.parametrize("mode, code", [("global", 908), ("thread-local", 908), ("relaxed", 0)])
def test_end_from_another_thread(hip, mode, code):
    stream = hip.capturing(MODES[mode])
    assert on_another_thread(lambda: hip.end_capture(stream)[0]) == code


def test_fork_must_be_joined(hip, it):
    hip.ok(hip.StreamBeginCapture(it.stream, GLOBAL))
    hip.ok(hip.StreamWaitEvent(it.other, hip.event(it.stream), 0))
    hip.ok(hip.launch(it.kernel, it.buffer, 1, stream=it.other))
    assert hip.end_capture(it.other) == (903, None)
    assert hip.end_capture(it.stream) == (904, None)


def test_joined_fork_replays_in_order(hip, it):
    hip.ok(hip.StreamBeginCapture(it.stream, GLOBAL))
    hip.ok(hip.launch(it.kernel, it.buffer, 4, stream=it.stream))
    hip.ok(hip.StreamWaitEvent(it.other, hip.event(it.stream), 0))
    hip.ok(hip.MemcpyAsync(it.spare, it.buffer, 4, DEVICE_TO_DEVICE, it.other))
    hip.ok(hip.StreamWaitEvent(it.stream, hip.event(it.other), 0))
    hip.ok(hip.MemcpyAsync(byref(it.pinned), it.spare, 4, DEVICE_TO_HOST, it.stream))
    hip.ok(hip.GraphLaunch(hip.instantiate(it.stream), it.stream))
    hip.ok(hip.StreamSynchronize(it.stream))
    assert it.pinned.value == 4


def test_wait_across_the_capture_boundary(hip, it):
    before = hip.event(it.stream)
    hip.ok(hip.StreamBeginCapture(it.stream, GLOBAL))
    assert hip.StreamWaitEvent(it.other, before, 0) == 905
    assert hip.StreamWaitEvent(hip.capturing(), hip.event(it.stream), 0) == 902


def test_arguments_are_frozen_and_memory_is_read_at_each_replay(hip, it):
    hip.ok(hip.StreamBeginCapture(it.stream, GLOBAL))
    hip.ok(hip.launch(it.kernel, it.buffer, 7, stream=it.stream))
    hip.ok(hip.MemcpyAsync(it.spare, byref(it.pinned), 4, HOST_TO_DEVICE, it.stream))
    graph = hip.instantiate(it.stream)
    hip.ok(hip.DeviceSynchronize())
    assert hip.read(it.buffer) == 0
    for value in (11, 12):
        it.pinned.value = value
        hip.ok(hip.GraphLaunch(graph, it.stream))
        hip.ok(hip.StreamSynchronize(it.stream))
        assert (hip.read(it.buffer), hip.read(it.spare)) == (7, value)
