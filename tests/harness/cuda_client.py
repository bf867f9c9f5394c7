"""Calls the simulator's CUDA driver through ctypes, as a program from outside the project would."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np

from .paths import simulator_library

HEADER = ".version 8.1\n.target sm_90\n.address_size 64\n"
MAX_DYNAMIC_SHARED_BYTES = 8


class CudaError(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code}: {reason}")


class Cuda:
    """A fresh machine. `cuda.MemFree_v2(...)` calls cuMemFree_v2, and raises if that fails."""

    def __init__(self, devices="sm_90", start=True):
        self.library = ctypes.CDLL(str(simulator_library()))
        self.library.ingotSimLastFault.restype = ctypes.c_char_p
        self.library.ingotSimReset()
        self.library.ingotSimPrintFaults(0)
        assert self.library.ingotSimSelectDevices(devices.encode()) == 0
        if start:
            self.Init(0)
            self.context = self.create(self.DevicePrimaryCtxRetain, 0)
            self.CtxSetCurrent(self.context)
            self.stream = self.create(self.StreamCreate, 1)

    def __getattr__(self, name):
        function = getattr(self.library, "cu" + name)

        def call(*arguments):
            # A plain integer would travel as a C int, and lose a pointer's upper half.
            if code := function(*(c_size_t(a) if isinstance(a, int) else a for a in arguments)):
                raise CudaError(code, self.library.ingotSimLastFault().decode())

        return call

    def create(self, call, *arguments):
        handle = c_void_p()
        call(byref(handle), *arguments)
        return handle.value

    def load(self, text):
        return self.create(self.ModuleLoadDataEx, text.encode(), 0, None, None)

    def function(self, text, name="probe"):
        return self.create(self.ModuleGetFunction, self.load(text), name.encode())

    def upload(self, array):
        address = self.create(self.MemAlloc_v2, array.nbytes)
        self.MemcpyHtoDAsync_v2(address, array.ctypes.data, array.nbytes, self.stream)
        return address

    def download(self, array, address):
        self.MemcpyDtoHAsync_v2(array.ctypes.data, address, array.nbytes, self.stream)
        return array

    def launch(self, function, *values, grid=1, block=32, shared=0):
        """Each value gets 8 bytes, of which a 32-bit argument takes the low half."""
        slots = [c_size_t(value) for value in values]
        parameters = (c_void_p * len(slots))(*map(ctypes.addressof, slots))
        shape = [int(n) for size in (grid, block) for n in (*np.atleast_1d(size), 1, 1)[:3]]
        self.LaunchKernel(function, *shape, shared, self.stream, parameters, None)

    def run(self, function, *arguments, **shape):
        """Arrays go to the device and come back; the other arguments are integers."""
        values = [self.upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
        self.launch(function, *values, **shape)
        self.StreamSynchronize(self.stream)
        for argument, value in zip(arguments, values, strict=True):
            if isinstance(argument, np.ndarray):
                self.download(argument, value)


def probe(body, declarations="", directives=""):
    """A kernel with one pointer. `own` and `near` are a thread's words there and in `tile`."""
    return f"""{HEADER}{declarations}
        .visible .entry probe(.param .u64 pointer) {directives}
        {{
        .reg .pred p<4>; .reg .b32 r<16>; .reg .b64 d<4>;
        .reg .b32 thread, block, near; .reg .b64 data, own;
        .shared .align 16 .b8 tile[1024];
        ld.param.u64 data, [pointer]; mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x;
        mad.wide.u32 own, thread, 4, data; mov.u32 near, tile; mad.lo.u32 near, thread, 4, near;
        {body}
        }}"""


def run_probe(body, declarations="", words=256, **shape):
    """Returns the words, which start as 0, 1, 2 and so on."""
    cuda, data = Cuda(), np.arange(words, dtype=np.int32)
    cuda.run(cuda.function(probe(body, declarations)), data, **shape)
    return data
