"""What the kernels of a graph read under INGOT_SIM_STALE_REPLAY."""

from ctypes import byref

import pytest

from harness.hip_client import HOST_TO_DEVICE


@pytest.mark.parametrize(
    ("setting", "first_node", "second_node"),
    [
        ("", [1, 2, 3, 4], [1, 2, 3, 4]),
        ("3", [1, 2, 2, 3], [1, 2, 2, 3]),
        ("3:captured", [1, 2, 1, 1], [1, 2, 1, 1]),
        ("2:Late", [1, 2, 3, 4], [1, 1, 2, 3]),
        ("1:copy=1", [0, 1, 2, 3], [1, 2, 3, 4]),
        ("1:device=1", [1, 2, 3, 4], [1, 2, 3, 4]),
    ],
)
def test_kernels_miss_the_copies(hip, monkeypatch, image, setting, first_node, second_node):
    monkeypatch.setenv("INGOT_SIM_STALE_REPLAY", setting)
    add = hip.function(hip.load(image), "add")
    inputs, outputs = [hip.word(0), hip.word(0)], [hip.word(0), hip.word(0)]
    sent = hip.pinned()
    stream = hip.capturing()
    for source, result in zip(inputs, outputs, strict=True):
        hip.ok(hip.launch(add, result, source, 0, stream=stream))
    graph = hip.instantiate(stream)

    seen = []
    for sent.value in [1, 2, 3, 4]:
        for source in inputs:
            hip.ok(hip.MemcpyAsync(source, byref(sent), 4, HOST_TO_DEVICE, stream))
        hip.ok(hip.GraphLaunch(graph, stream))
        hip.ok(hip.StreamSynchronize(stream))
        seen.append([hip.read(result) for result in outputs])
        assert [hip.read(source) for source in inputs] == [sent.value] * 2
    assert seen == [list(pair) for pair in zip(first_node, second_node, strict=True)]
