"""Calls the simulator through ctypes, as a program from outside the project would."""

import ctypes
import struct
import threading
from ctypes import byref, c_int, c_size_t, c_void_p

from . import simulator_library

HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT = 1, 2, 3, 4
GLOBAL, THREAD_LOCAL, RELAXED = 0, 1, 2


class Hip:
    """`hip.Malloc(...)` returns hipMalloc's code. The lower-case helpers expect success."""

    def __init__(self):
        self.library = ctypes.CDLL(str(simulator_library()))
        self.library.ingotSimLastFault.restype = ctypes.c_char_p
        self.images = []

    def __getattr__(self, name):
        function = getattr(self.library, "hip" + name)

        def call(*arguments):
            # A plain integer would travel as a C int, and lose a pointer's upper half.
            return function(*(c_size_t(a) if isinstance(a, int) else a for a in arguments))

        return call

    def fault(self):
        return self.library.ingotSimLastFault().decode()

    def ok(self, code):
        assert code == 0, self.fault()

    def refused(self, code, expected, reason):
        assert code == expected, self.fault()
        assert reason in self.fault()

    def create(self, call, *arguments):
        handle = c_void_p()
        self.ok(call(byref(handle), *arguments))
        return handle.value

    def malloc(self, size=4):
        return self.create(self.Malloc, size)

    def pinned(self, value=0):
        word = c_int.from_address(self.create(self.HostMalloc, 4, 0))
        word.value = value
        return word

    def word(self, value):
        address = self.malloc()
        self.ok(self.Memcpy(address, byref(c_int(value)), 4, HOST_TO_DEVICE))
        return address

    def read(self, address):
        """Waits for the null stream and the blocking ones only."""
        value = c_int()
        self.ok(self.Memcpy(byref(value), address, 4, DEVICE_TO_HOST))
        return value.value

    def stream(self, non_blocking=True):
        return self.create(self.StreamCreateWithFlags, int(non_blocking))

    def event(self, recorded_on=None):
        event = self.create(self.EventCreateWithFlags, 0)
        if recorded_on is not None:
            self.ok(self.EventRecord(event, recorded_on))
        return event

    def try_load(self, image):
        return self.ModuleLoadData(byref(c_void_p()), bytes(image))

    def load(self, image):
        self.images.append(ctypes.create_string_buffer(image))
        return self.create(self.ModuleLoadData, self.images[-1])

    def function(self, module, name):
        return self.create(self.ModuleGetFunction, module, name.encode())

    def launch(self, function, *values, grid=(1, 1, 1), block=(1, 1, 1), lds=0, stream=0):
        """Each value gets 8 bytes, of which a 32-bit argument takes the low half."""
        slots = [c_size_t(value) for value in values]
        parameters = (c_void_p * len(slots))(*map(ctypes.addressof, slots)) if slots else None
        return self.ModuleLaunchKernel(function, *grid, *block, lds, stream, parameters, None)

    def capturing(self, mode=GLOBAL):
        stream = self.stream()
        self.ok(self.StreamBeginCapture(stream, mode))
        return stream

    def end_capture(self, stream):
        graph = c_void_p(1)
        return self.StreamEndCapture(stream, byref(graph)), graph.value

    def instantiate(self, stream):
        code, graph = self.end_capture(stream)
        self.ok(code)
        return self.create(self.GraphInstantiate, graph, None, None, 0)

    def properties(self, device=0):
        buffer = ctypes.create_string_buffer(1472)
        self.ok(self.GetDevicePropertiesR0600(buffer, device))
        return {
            "memory": struct.unpack_from("<Q", buffer, 288)[0],
            "wave": struct.unpack_from("<i", buffer, 308)[0],
            "multiprocessors": struct.unpack_from("<i", buffer, 388)[0],
            "integrated": struct.unpack_from("<i", buffer, 396)[0],
            "target": buffer.raw[1160:1416].rstrip(b"\0").decode(),
        }

    def free_memory(self):
        free, total = c_size_t(), c_size_t()
        self.ok(self.MemGetInfo(byref(free), byref(total)))
        return free.value


def on_another_thread(action):
    results = []
    thread = threading.Thread(target=lambda: results.append(action()))
    thread.start()
    thread.join()
    return results[0]
