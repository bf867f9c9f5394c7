"""The simulator refuses stray accesses, and nothing fresh on it holds zeros."""

import ctypes
import math
import signal
import struct
import subprocess
import sys
from ctypes import byref, c_int

import pytest

from harness import simulator_library
from harness.hip_client import DEFAULT, DEVICE_TO_DEVICE, DEVICE_TO_HOST, HOST_TO_DEVICE


def is_nan(word):
    packed = struct.pack("<i", word)
    return all(map(math.isnan, struct.unpack("<f", packed) + struct.unpack("<2e", packed)))


@pytest.mark.parametrize("place", ["past the end", "freed", "pageable"])
def test_kernel_access_outside_an_allocation(hip, store_kernel, place):
    pageable, freed = c_int(5), hip.malloc()
    hip.ok(hip.Free(freed))
    addresses = {
        "past the end": hip.malloc() + 4,
        "freed": freed,
        "pageable": ctypes.addressof(pageable),
    }
    hip.ok(hip.launch(store_kernel, addresses[place], 1))
    hip.refused(hip.DeviceSynchronize(), 700, "store")
    assert pageable.value == 5


def test_a_fault_stays_on_its_device(hip, store_kernel):
    hip.ok(hip.launch(store_kernel, 8, 1))
    assert [hip.DeviceSynchronize(), hip.DeviceSynchronize()] == [700, 700]
    assert hip.launch(store_kernel, 8, 1) == 700
    hip.ok(hip.SetDevice(1))
    assert hip.read(hip.word(3)) == 3


def test_kernel_access_to_pinned_memory(hip, store_kernel):
    word = hip.pinned()
    hip.ok(hip.launch(store_kernel, ctypes.addressof(word), 6))
    hip.ok(hip.DeviceSynchronize())
    assert word.value == 6


@pytest.mark.parametrize("enabled", [False, True])
def test_kernel_access_to_a_peer(hip, store_kernel, enabled):
    hip.ok(hip.SetDevice(1))
    remote = hip.malloc()
    hip.ok(hip.SetDevice(0))
    if enabled:
        assert [hip.DeviceEnablePeerAccess(1, 0), hip.DeviceEnablePeerAccess(1, 0)] == [0, 704]
    hip.ok(hip.launch(store_kernel, remote, 4))
    if enabled:
        assert hip.read(remote) == 4
    else:
        hip.refused(hip.DeviceSynchronize(), 700, "without peer access")


def test_peer_copy(hip):
    local = hip.word(12)
    hip.ok(hip.SetDevice(1))
    remote = hip.malloc()
    hip.refused(hip.MemcpyPeerAsync(remote, 0, local, 1, 4, 0), 1, "not memory of device 0")
    hip.ok(hip.MemcpyPeerAsync(remote, 1, local, 0, 4, 0))
    assert hip.read(remote) == 12


def test_host_access_to_device_memory():
    script = """
import ctypes, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
buffer = ctypes.c_void_p()
assert ctypes.CDLL(sys.argv[1]).hipMalloc(ctypes.byref(buffer), ctypes.c_size_t(4)) == 0
print("allocated", flush=True)
ctypes.string_at(buffer, 4)
"""
    child = subprocess.run([sys.executable, "-c", script, simulator_library()], capture_output=True)
    assert (child.stdout, child.returncode) == (b"allocated\n", -signal.SIGSEGV)


@pytest.mark.parametrize("to_device", [False, True])
@pytest.mark.parametrize("from_device", [False, True])
def test_copy_kind_must_match_the_pointers(hip, to_device, from_device):
    destination = hip.malloc() if to_device else byref(hip.pinned())
    source = hip.malloc() if from_device else byref(c_int())
    right = {
        (False, False): 0,
        (True, False): HOST_TO_DEVICE,
        (False, True): DEVICE_TO_HOST,
        (True, True): DEVICE_TO_DEVICE,
    }[to_device, from_device]
    for kind in range(6):
        assert hip.Memcpy(destination, source, 4, kind) == (0 if kind in (right, DEFAULT) else 21)


def test_copy_ranges(hip):
    buffer, host = hip.malloc(8), ctypes.create_string_buffer(16)
    hip.refused(hip.Memcpy(buffer + 4, host, 5, HOST_TO_DEVICE), 1, "pass the end")
    hip.refused(hip.MemsetAsync(buffer, 0, 9, 0), 1, "pass the end")
    hip.refused(hip.MemsetAsync(host, 0, 4, 0), 1, "pageable")
    hip.ok(hip.Memcpy(None, None, 0, HOST_TO_DEVICE))
    hip.ok(hip.Free(buffer))
    hip.refused(hip.Memcpy(host, buffer, 4, DEFAULT), 1, "neither a live allocation")
    assert hip.malloc(0) is None


@pytest.mark.parametrize(
    "kernel, reason",
    [("use_undeclared_vgpr", "v100"), ("read_lds", "LDS"), ("read_scratch", "scratch")],
)
def test_beyond_the_descriptor(hip, module, kernel, reason):
    hip.ok(hip.launch(hip.function(module, kernel), hip.malloc(), 256))
    assert hip.DeviceSynchronize() in (700, 719)
    assert kernel in hip.fault()
    assert reason in hip.fault().replace(kernel, "")


@pytest.mark.parametrize("target, code", [("gfx1100", 0), ("gfx1030", 719)])
def test_instruction_that_the_target_lacks(hip, monkeypatch, build_kernels, target, code):
    monkeypatch.setenv("INGOT_SIM_DEVICES", target)
    function = hip.function(hip.load(build_kernels(target, "-DFOREIGN_INSTRUCTION")), "foreign")
    hip.ok(hip.launch(function, 0, block=(32, 1, 1)))
    assert hip.DeviceSynchronize() == code, hip.fault()


def test_new_memory_is_nan(hip):
    hip.ok(hip.Free(hip.word(0)))
    assert is_nan(hip.read(hip.malloc()))
    assert is_nan(hip.read(hip.malloc(1 << 30) + (1 << 29)))
    assert is_nan(c_int.from_address(hip.create(hip.HostMalloc, 4, 0)).value)


@pytest.mark.parametrize(
    "target, kernel",
    [
        ("gfx1100", "read_lds"),
        ("gfx1100", "read_scratch"),
        ("gfx1100", "read_unset_vgpr"),
        ("gfx1100", "read_unlisted_hidden_argument"),
        ("gfx1201", "read_s2"),
    ],
)
def test_unset_state_is_nan(hip, monkeypatch, build_kernels, target, kernel):
    monkeypatch.setenv("INGOT_SIM_DEVICES", target)
    out = hip.word(0)
    hip.ok(hip.launch(hip.function(hip.load(build_kernels(target)), kernel), out, 3))
    assert is_nan(hip.read(out))
