"""One rank of the simulated RCCL, through ctypes. As a program, a rank in its own process."""

import ctypes
import sys
import time
from array import array
from ctypes import byref, c_int, c_size_t, c_void_p

from harness.hip_client import DEVICE_TO_HOST, HOST_TO_DEVICE, Hip

I32, F16, F32 = 2, 6, 7
SUM, MAX = 0, 2
HIP_ERROR, SYSTEM_ERROR, INVALID_ARGUMENT, INVALID_USAGE, REMOTE_ERROR = 1, 2, 4, 5, 6
NOT_READY = 600


class UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 128)]


class Rccl:
    """`rccl.GroupEnd()` returns ncclGroupEnd's code."""

    def __init__(self, hip):
        self.hip = hip
        hip.library.ncclGetLastError.restype = ctypes.c_char_p

    def __getattr__(self, name):
        function = getattr(self.hip.library, "nccl" + name)
        return lambda *values: function(*(c_size_t(v) if isinstance(v, int) else v for v in values))

    def refused(self, code, expected, reason):
        error = self.GetLastError(None).decode()
        assert code == expected, error
        assert reason in error

    def unique_id(self):
        unique = UniqueId()
        self.hip.ok(self.GetUniqueId(byref(unique)))
        return unique

    def join(self, unique, ranks, rank, device):
        self.hip.ok(self.hip.SetDevice(device))
        return Rank(self, self.hip.create(self.CommInitRank, ranks, unique, rank), device)

    def all_ranks(self, count):
        handles = (c_void_p * count)()
        self.hip.ok(self.CommInitAll(handles, count, None))
        return [Rank(self, handle, device) for device, handle in enumerate(handles)]


class Rank:
    def __init__(self, rccl, handle, device):
        self.rccl, self.handle, self.device = rccl, handle, device
        self.stream = self.hip.stream()

    @property
    def hip(self):
        """HIP, with this rank's device current."""
        self.rccl.hip.SetDevice(self.device)
        return self.rccl.hip

    def upload(self, values):
        data = array("f", values).tobytes()
        address = self.hip.malloc(len(data))
        self.hip.ok(self.hip.MemcpyAsync(address, data, len(data), HOST_TO_DEVICE, self.stream))
        return address

    def download(self, address, count=1):
        data = ctypes.create_string_buffer(4 * count)
        self.hip.ok(self.hip.MemcpyAsync(data, address, len(data), DEVICE_TO_HOST, self.stream))
        return array("f", data.raw).tolist()

    def all_reduce(self, address, count=1):
        return self.rccl.AllReduce(address, address, count, F32, SUM, self.handle, self.stream)

    def all_gather(self, source, destination, count=1, element=F32):
        return self.rccl.AllGather(source, destination, count, element, self.handle, self.stream)

    def async_error(self):
        code = c_int()
        self.hip.ok(self.rccl.CommGetAsyncError(self.handle, byref(code)))
        return code.value

    def wait(self):
        """Polls until the stream is done or the communicator fails, and returns RCCL's code."""
        deadline = time.monotonic() + 60
        while (code := self.hip.StreamQuery(self.stream)) == NOT_READY:
            if error := self.async_error():
                return error
            assert time.monotonic() < deadline
        self.hip.ok(code)
        return 0


if __name__ == "__main__":
    # Rank 1 of 2 adds `count` twos, and then lives until its input ends.
    unique, count = UniqueId.from_buffer_copy(bytes.fromhex(sys.argv[1])), int(sys.argv[2])
    rank = Rccl(Hip()).join(unique, 2, 1, device=0)
    buffer = rank.upload([2] * count)
    rank.hip.ok(rank.all_reduce(buffer, count))
    print(set(rank.download(buffer, count)), flush=True)
    sys.stdin.read()
