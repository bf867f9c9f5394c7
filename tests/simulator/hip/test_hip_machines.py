"""The simulator's settings offer machines that a program must not assume away."""

from ctypes import byref, c_int, c_void_p

import pytest

MIB = 1 << 20


def test_no_device(hip, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_DEVICES", "none")
    count = c_int(5)
    assert (hip.Init(0), hip.GetDeviceCount(byref(count)), count.value) == (100, 100, 0)
    hip.ok(hip.RuntimeGetVersion(byref(count)))


def test_default_machine(hip, monkeypatch):
    monkeypatch.delenv("INGOT_SIM_DEVICES")
    assert hip.properties()["target"] == "gfx1100"
    assert hip.free_memory() < hip.properties()["memory"] == 2048 * MIB
    assert hip.SetDevice(1) == 101


def test_mixed_machine(hip, monkeypatch):
    devices = "GFX1103:integrated:memory=4096, gfx1100,gfx90a,gfx942:xnack+:sramecc-,gfx1151\r\n"
    monkeypatch.setenv("INGOT_SIM_DEVICES", devices)
    monkeypatch.setenv("INGOT_SIM_MEMORY", "64")
    found = [hip.properties(device) for device in range(5)]
    assert [each["target"] for each in found] == [
        "gfx1103",
        "gfx1100",
        "gfx90a:sramecc+:xnack-",
        "gfx942:sramecc-:xnack+",
        "gfx1151",
    ]
    assert [each["integrated"] for each in found] == [1, 0, 0, 0, 1]
    assert [each["memory"] // MIB for each in found] == [4096, 64, 64, 64, 64]
    assert [each["wave"] for each in found] == [32, 32, 64, 64, 32]
    # HIP counts the 96 compute units of an RX 7900 XTX in pairs, and an MI210's 104 singly.
    assert [each["multiprocessors"] for each in found[1:3]] == [48, 104]


def test_a_processor_that_is_only_listed_runs_nothing(hip, monkeypatch, image):
    monkeypatch.setenv("INGOT_SIM_DEVICES", "gfx1010")
    hip.refused(hip.try_load(image), 209, "gfx1010")


def test_memory_runs_out_and_comes_back(hip):
    free = hip.free_memory()
    everything = hip.malloc(free)
    assert hip.free_memory() == 0
    hip.refused(hip.Malloc(byref(c_void_p()), 1), 2, "INGOT_SIM_MEMORY")
    hip.ok(hip.Free(everything))
    assert hip.free_memory() == free


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_any_allocation_can_fail(hip, monkeypatch, failing):
    monkeypatch.setenv("INGOT_SIM_FAIL_ALLOCATION", str(failing))
    result = byref(c_void_p())
    codes = [hip.Malloc(result, 4), hip.HostMalloc(result, 4, 0), hip.Malloc(result, 4)]
    assert codes == [2 if call == failing else 0 for call in (1, 2, 3)]


def test_large_allocation_fails_though_memory_is_free(hip, monkeypatch):
    monkeypatch.setenv("INGOT_SIM_MAX_ALLOCATION", "8")
    assert [hip.Malloc(byref(c_void_p()), size) for size in (8 * MIB + 1, 8 * MIB)] == [2, 0]


def test_injected_launch_failure(hip, monkeypatch, image):
    monkeypatch.setenv("INGOT_SIM_FAIL_LAUNCH", "2")
    function, out = hip.function(hip.load(image), "store"), hip.malloc()
    assert [hip.launch(function, out, value) for value in (1, 2)] == [0, 719]
    assert hip.read(out) == 1


@pytest.mark.parametrize(
    "variable, value",
    [
        ("INGOT_SIM_DEVICES", "h100"),
        ("INGOT_SIM_DEVICES", "gfx1100,"),
        ("INGOT_SIM_DEVICES", "gfx1100:xnack+"),
        ("INGOT_SIM_DEVICES", "gfx1100:memory=lots"),
        ("INGOT_SIM_MEMORY", "2G"),
        ("INGOT_SIM_MEMORY", "-1"),
        ("INGOT_SIM_MEMORY", "9" * 30),
        ("INGOT_SIM_FAIL_LAUNCH", "0"),
        ("INGOT_SIM_STALE_REPLAY", "0"),
        ("INGOT_SIM_STALE_REPLAY", "1:old"),
        ("INGOT_SIM_STALE_REPLAY", "1:device=2"),
    ],
)
def test_bad_setting_is_named(hip, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    hip.refused(hip.Init(0), 3, variable)
