"""What the simulator's CUDA driver accepts and refuses, where that differs from its HIP."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest

from harness.cuda_client import HEADER, MAX_DYNAMIC_SHARED_BYTES, Cuda, CudaError, probe

DOUBLE = probe("ld.global.u32 r0, [own]; add.u32 r0, r0, r0; st.global.u32 [own], r0;")


def refused(code, reason=""):
    return pytest.raises(CudaError, match=f"^{code}: .*{reason}")


def test_nothing_works_before_cuinit_or_without_a_context():
    cuda = Cuda(start=False)
    with refused(3, "cuInit"):
        cuda.DeviceGetCount(byref(c_int()))
    cuda.Init(0)
    context = cuda.create(cuda.DevicePrimaryCtxRetain, 0)
    with refused(201, "no current context"):
        cuda.create(cuda.MemAlloc_v2, 4)
    cuda.CtxSetCurrent(context)
    address = cuda.create(cuda.MemAlloc_v2, 4)
    with refused(201, "no current context"), ThreadPoolExecutor() as pool:
        pool.submit(cuda.MemFree_v2, address).result()
    cuda.CtxSetCurrent(None)
    with refused(201):
        cuda.MemFree_v2(address)


def test_a_context_is_released_after_its_objects():
    cuda = Cuda()
    with refused(401, "still has memory, streams"):
        cuda.DevicePrimaryCtxRelease_v2(0)
    cuda.StreamDestroy_v2(cuda.stream)
    cuda.DevicePrimaryCtxRelease_v2(0)
    with refused(709):
        cuda.create(cuda.StreamCreate, 0)
    with refused(201):
        cuda.CtxSetCurrent(cuda.context)
    with refused(201, "not retained"):
        cuda.DevicePrimaryCtxRelease_v2(0)


def test_each_vendor_sees_its_own_gpus():
    cuda, count = Cuda("sm_90:memory=64,gfx942,sm_80"), c_int()
    cuda.DeviceGetCount(byref(count))
    assert count.value == 2
    assert cuda.library.hipGetDeviceCount(byref(count)) == 0 and count.value == 1
    assert cuda.library.hipSetDevice(1) == 101
    with refused(2):
        cuda.create(cuda.MemAlloc_v2, 64 << 20)
    cuda.CtxSetCurrent(cuda.create(cuda.DevicePrimaryCtxRetain, 1))
    with refused(209, "can list sm_80"):
        cuda.load(DOUBLE)
    with refused(101):
        cuda.DeviceGet(byref(count), 2)
    with refused(100):
        Cuda("gfx942")
    assert Cuda().library.hipInit(0) == 100


def test_an_object_belongs_to_its_context():
    cuda = Cuda("sm_90,sm_90")
    function, address = cuda.function(DOUBLE), cuda.upload(np.zeros(32, np.int32))
    cuda.CtxSetCurrent(cuda.create(cuda.DevicePrimaryCtxRetain, 1))
    with refused(400, "the stream belongs to device 0"):
        cuda.StreamSynchronize(cuda.stream)
    cuda.stream = cuda.create(cuda.StreamCreate, 1)
    with refused(400, "the function belongs to device 0"):
        cuda.launch(function, address)
    with refused(700, "without peer access"):
        cuda.run(cuda.function(DOUBLE), address)


def test_mistakes_with_memory():
    cuda, host = Cuda(), np.zeros(2, np.int32)
    address = cuda.upload(host)
    with refused(1, "empty"):
        cuda.create(cuda.MemAlloc_v2, 0)
    with refused(1, "from host to device"):
        cuda.MemcpyDtoDAsync_v2(address, host.ctypes.data, 8, cuda.stream)
    with refused(1, "use hipFree or cuMemFree"):
        cuda.MemFreeHost(address)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("\x7fELF", "line 1: expected '.version'"),
        (HEADER.replace("90", "100"), "the target is sm_100"),
        (HEADER + "\n.alias a, b;", "line 5: unknown directive '.alias'"),
        (DOUBLE[:-1], "the text ends too soon"),
        (probe("", directives=".explicitcluster"), "unknown directive '.explicitcluster'"),
        (HEADER + ".const .b8 huge[65536][65536];", "huge has more than"),
    ],
)
def test_bad_text_is_explained_in_the_log(text, reason):
    cuda, log = Cuda(), ctypes.create_string_buffer(200)
    options, values = (c_int * 2)(5, 6), (c_void_p * 2)(ctypes.addressof(log), len(log))
    with refused(218):
        cuda.create(cuda.ModuleLoadDataEx, text.encode(), 2, options, values)
    assert reason in log.value.decode()


@pytest.mark.parametrize(
    ("directives", "shape", "reason"),
    [
        ("", {"grid": 0}, "grid x is 0"),
        ("", {"grid": (1, 65536)}, "grid y is 65536"),
        ("", {"block": (1, 1, 65)}, "block z is 65"),
        ("", {"block": (64, 32)}, "2048 threads"),
        (".maxntid 16, 1, 1", {}, "expected at most 16"),
        (".reqntid 64", {}, "requires blocks of 64 x 1 x 1"),
    ],
)
def test_the_limits_of_a_launch(directives, shape, reason):
    cuda = Cuda()
    with refused(1, reason):
        cuda.launch(cuda.function(probe("", directives=directives)), 0, **shape)


def test_more_than_48_kib_of_shared_memory_must_be_asked_for():
    cuda = Cuda()
    # The kernel has 1 KiB of its own, and uses the last word of 226 more.
    body = f"ld.shared.u32 r0, [rest+{226 * 1024 - 4}];"
    function = cuda.function(probe(body, ".extern .shared .align 4 .b8 rest[];"))
    with refused(1, "cuFuncSetAttribute"):
        cuda.launch(function, 0, shared=47 * 1024 + 1)
    with refused(1, "exceed sm_90's"):
        cuda.FuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, 226 * 1024 + 1)
    cuda.FuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, 226 * 1024)
    cuda.run(function, 0, shared=226 * 1024)
    with refused(218, "static bytes"):
        cuda.launch(cuda.function(probe("mov.u32 r0, big;", ".shared .b8 big[48129];")), 0)


def test_arguments_in_a_buffer_end_with_null():
    cuda, data = Cuda(), np.arange(32, dtype=np.int32)
    function, address, size = cuda.function(DOUBLE), c_size_t(cuda.upload(data)), c_size_t(8)

    def launch(end):
        extra = (c_void_p * 5)(1, ctypes.addressof(address), 2, ctypes.addressof(size), end)
        cuda.LaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, cuda.stream, None, extra)

    with refused(1, "extra"):
        launch(3)
    launch(None)
    np.testing.assert_array_equal(cuda.download(data, address.value), 2 * np.arange(32))


def test_a_graph_runs_only_when_it_is_replayed_and_a_capture_forbids_waits():
    cuda, data = Cuda(), np.arange(32, dtype=np.int32)
    function, address = cuda.function(DOUBLE), cuda.upload(data)
    cuda.StreamBeginCapture_v2(cuda.stream, 1)
    cuda.launch(function, address)
    graph = c_void_p()
    cuda.StreamEndCapture(cuda.stream, byref(graph))
    executable = cuda.create(cuda.GraphInstantiateWithFlags, graph, 0)
    cuda.GraphDestroy(graph)
    for _ in range(3):
        cuda.GraphLaunch(executable, cuda.stream)
    with refused(600):
        cuda.StreamQuery(cuda.stream)
    np.testing.assert_array_equal(cuda.download(data, address), 8 * np.arange(32))

    cuda.StreamBeginCapture_v2(cuda.stream, 1)
    with refused(900):
        cuda.StreamSynchronize(cuda.stream)
    with refused(901):
        cuda.StreamEndCapture(cuda.stream, byref(graph))


def test_a_refusal_is_printed_under_the_name_of_the_cuda_call(capfd):
    cuda = Cuda()
    cuda.library.ingotSimPrintFaults(1)
    with refused(400):
        cuda.StreamSynchronize(12345)
    assert capfd.readouterr().err.startswith("ingot simulator: cuStreamSynchronize: the stream")
