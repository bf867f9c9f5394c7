"""The simulator refuses each launch that ROCm 6 or 7 refuses or gets wrong, under capture too."""

import ctypes
import struct
from ctypes import c_size_t, c_void_p

import pytest

ONE = (1, 1, 1)


@pytest.fixture(params=["direct", "captured"])
def stream_and_buffer(request, hip, module):
    out = hip.malloc()
    return hip.stream() if request.param == "direct" else hip.capturing(), out


class Extra:
    """The `extra` form of store's arguments."""

    def __init__(self, out, value, size=12, end=3):
        self.buffer = ctypes.create_string_buffer(struct.pack("<Qi", out, value))
        self.size = c_size_t(size)
        words = 1, ctypes.addressof(self.buffer), 2, ctypes.addressof(self.size), end
        self._as_parameter_ = (c_void_p * 5)(*words)


@pytest.mark.parametrize(
    "shape, code, reason",
    [
        ({"grid": (0, 1, 1)}, 1, "grid x is 0"),
        ({"grid": (1, 1, 0)}, 1, "grid z is 0"),
        ({"block": (1, 0, 1)}, 1, "block y is 0"),
        ({"block": (33, 32, 1)}, 1, "1056 threads"),
        ({"grid": (2**31, 1, 1)}, 1, "grid x"),
        ({"grid": (1, 65536, 1)}, 1, "grid y is 65536"),
        ({"grid": (1, 1, 65536)}, 1, "grid z is 65536"),
        ({"grid": (2**26, 1, 1), "block": (64, 1, 1)}, 9, "past 32 bits"),
        ({"block": (65, 1, 1)}, 719, "bound is 64"),
        ({"lds": 65537}, 1, "LDS"),
        ({"lds": 65536 - 1023}, 1, "1024 static"),
    ],
)
def test_bad_shape(hip, module, stream_and_buffer, shape, code, reason):
    stream, out = stream_and_buffer
    function = hip.function(module, "read_lds")
    hip.refused(hip.launch(function, out, 0, stream=stream, **shape), code, reason)
    assert "kernel read_lds" in hip.fault()


@pytest.mark.parametrize(
    "shape",
    [
        {"grid": (2**31 - 1, 65535, 65535)},
        {"grid": (2**26 - 1, 1, 1), "block": (64, 1, 1)},
        {"lds": 65536 - 1024},
    ],
)
def test_largest_legal_shape(hip, module, stream_and_buffer, shape):
    # Nothing waits for the launch, so it is never run.
    stream, out = stream_and_buffer
    hip.ok(hip.launch(hip.function(module, "read_lds"), out, 0, stream=stream, **shape))


def test_gfx950_has_more_lds(hip, monkeypatch, build_kernels):
    monkeypatch.setenv("INGOT_SIM_DEVICES", "gfx950")
    function = hip.function(hip.load(build_kernels("gfx950")), "store")
    hip.ok(hip.launch(function, hip.malloc(), 0, lds=160 * 1024))
    hip.refused(hip.launch(function, hip.malloc(), 0, lds=160 * 1024 + 1), 1, "LDS")


def test_bad_argument_forms(hip, store_kernel, stream_and_buffer):
    stream, out = stream_and_buffer

    def launch(parameters, extra):
        return hip.ModuleLaunchKernel(store_kernel, *ONE, *ONE, 0, stream, parameters, extra)

    hip.refused(launch((c_void_p * 2)(), Extra(out, 1)), 1, "both")
    hip.refused(launch(None, None), 1, "not given")
    hip.refused(launch((c_void_p * 2)(), None), 1, "null for argument 0")
    hip.refused(launch(None, Extra(out, 1, end=0)), 1, "{1, buffer, 2, &size, 3}")
    hip.refused(launch(None, Extra(out, 1, size=11)), 1, "arguments take 12")


def test_arguments_are_copied_during_the_call(hip, store_kernel):
    out = hip.malloc()
    extra = Extra(out, 7)
    hip.ok(hip.ModuleLaunchKernel(store_kernel, *ONE, *ONE, 0, 0, None, extra))
    extra.buffer[8] = 9
    assert hip.read(out) == 7
