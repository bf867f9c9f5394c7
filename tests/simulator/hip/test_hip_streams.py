"""The simulator runs stream work as late as HIP allows, so that missing waits show."""

from ctypes import byref, c_float, c_int

import pytest

from harness.hip_client import DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE


def test_pinned_source_is_read_when_the_stream_gets_there(hip):
    stream, buffer, source = hip.stream(), hip.malloc(), hip.pinned(1)
    hip.ok(hip.MemcpyAsync(buffer, byref(source), 4, HOST_TO_DEVICE, stream))
    source.value = 2
    hip.ok(hip.StreamSynchronize(stream))
    assert hip.read(buffer) == 2


def test_pinned_destination_is_written_at_the_wait(hip):
    stream, buffer, destination = hip.stream(), hip.word(5), hip.pinned(0)
    hip.ok(hip.MemcpyAsync(byref(destination), buffer, 4, DEVICE_TO_HOST, stream))
    assert destination.value == 0
    hip.ok(hip.StreamSynchronize(stream))
    assert destination.value == 5


def test_small_pageable_source_is_staged(hip):
    stream, buffer, host = hip.stream(), hip.word(0), c_int(1)
    hip.ok(hip.MemcpyAsync(buffer, byref(host), 4, HOST_TO_DEVICE, stream))
    host.value = 2
    assert hip.read(buffer) == 0
    hip.ok(hip.MemcpyAsync(byref(host), buffer, 4, DEVICE_TO_HOST, stream))
    assert host.value == 1


@pytest.mark.parametrize("non_blocking, seen", [(True, 0), (False, 9)])
def test_null_stream_waits_only_for_blocking_streams(hip, store_kernel, non_blocking, seen):
    out = hip.word(0)
    hip.ok(hip.launch(store_kernel, out, 9, stream=hip.stream(non_blocking)))
    assert hip.read(out) == seen


@pytest.mark.parametrize("call", ["Memset", "Memcpy"])
@pytest.mark.parametrize("non_blocking, seen", [(True, 1), (False, 0)])
def test_plain_calls_on_device_memory_return_early(hip, call, non_blocking, seen):
    stream, buffer, zero, host = hip.stream(non_blocking), hip.word(1), hip.word(0), c_int()
    if call == "Memset":
        hip.ok(hip.Memset(buffer, 0, 4))
    else:
        hip.ok(hip.Memcpy(buffer, zero, 4, DEVICE_TO_DEVICE))
    hip.ok(hip.MemcpyAsync(byref(host), buffer, 4, DEVICE_TO_HOST, stream))
    assert host.value == seen


@pytest.mark.parametrize("ordered, seen", [(False, 0), (True, 3)])
def test_only_events_order_two_streams(hip, store_kernel, ordered, seen):
    producer, consumer, buffer, result = hip.stream(), hip.stream(), hip.word(0), hip.pinned(-1)
    hip.ok(hip.launch(store_kernel, buffer, 3, stream=producer))
    if ordered:
        hip.ok(hip.StreamWaitEvent(consumer, hip.event(producer), 0))
    hip.ok(hip.MemcpyAsync(byref(result), buffer, 4, DEVICE_TO_HOST, consumer))
    hip.ok(hip.DeviceSynchronize())
    assert result.value == seen


def test_event_covers_only_the_work_before_it(hip, store_kernel):
    stream, buffer = hip.stream(), hip.word(0)
    hip.ok(hip.launch(store_kernel, buffer, 1, stream=stream))
    event = hip.event(stream)
    hip.ok(hip.launch(store_kernel, buffer, 2, stream=stream))
    hip.ok(hip.EventSynchronize(event))
    assert hip.read(buffer) == 1


def test_polling_finds_work_unfinished_once(hip):
    stream = hip.stream()
    event = hip.event(stream)
    assert [hip.EventQuery(event), hip.EventQuery(event)] == [600, 0]
    hip.event(stream)
    assert [hip.StreamQuery(stream), hip.StreamQuery(stream)] == [600, 0]


def test_elapsed_time_needs_finished_timed_events(hip):
    stream, elapsed = hip.stream(), c_float(-1)
    start, end = hip.event(stream), hip.event(stream)
    assert hip.EventElapsedTime(byref(elapsed), start, end) == 600
    hip.ok(hip.EventSynchronize(end))
    hip.ok(hip.EventElapsedTime(byref(elapsed), start, end))
    assert elapsed.value >= 0
    hip.refused(hip.EventElapsedTime(byref(elapsed), start, hip.event()), 400, "never recorded")
    untimed = hip.create(hip.EventCreateWithFlags, 2)
    hip.refused(hip.EventElapsedTime(byref(elapsed), start, untimed), 400, "timing disabled")


def test_free_waits_even_for_a_destroyed_stream(hip):
    stream, buffer, result = hip.stream(), hip.word(8), hip.pinned(0)
    hip.ok(hip.MemcpyAsync(byref(result), buffer, 4, DEVICE_TO_HOST, stream))
    hip.ok(hip.StreamDestroy(stream))
    assert result.value == 0
    hip.ok(hip.Free(buffer))
    assert result.value == 8
