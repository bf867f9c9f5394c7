// HIP's calls for copying and filling memory.
#include "simulator/hip/Capture.h"
#include "simulator/hip/HostMemory.h"
#include "simulator/hip/Replay.h"
#include "simulator/hip/Stream.h"

#include <cstring>

using namespace ingot::sim;
using namespace ingot::sim::hip;

namespace {

/// In hipMemcpyKind, bit 0 says that the destination is on a device, and bit 1 the source.
constexpr int kindDeviceToDevice = 3;
constexpr int kindDefault = 4;

/// A pageable source up to this size is staged, so the call returns before the device has it.
constexpr size_t largestStagedBytes = 1 << 20;

/// One end of a copy.
struct Range {
  uint64_t address = 0;
  /// Null for pageable memory.
  const Allocation *allocation = nullptr;

  bool onDevice() const { return allocation && !allocation->pinned; }
  BufferUse use() const { return {allocation->address, allocation->id}; }
  const char *kind() const { return onDevice() ? "device" : "host"; }
};

Answer<Range> findRange(const Machine &machine, const void *pointer, size_t bytes,
                        const char *what) {
  Range range = {addressOf(pointer), machine.memory.find(addressOf(pointer))};
  if (range.allocation && !range.allocation->contains(range.address, bytes))
    return refuse(Code::InvalidValue,
                  "the {}'s {} bytes at offset {} pass the end of an allocation of {} bytes", what,
                  bytes, range.address - range.allocation->address, range.allocation->size);
  if (!range.allocation && !readHostMemory(pointer, 1))
    return refuse(Code::InvalidValue, "the {} {} is neither a live allocation nor host memory",
                  what, pointer);
  return range;
}

Outcome toOutcome(const Expected<void> &result) {
  if (!result)
    return refuse(result.error());
  return {};
}

Outcome checkKind(int kind, const Range &destination, const Range &source) {
  int actual = (destination.onDevice() ? 1 : 0) + (source.onDevice() ? 2 : 0);
  if (kind != kindDefault && kind != actual)
    return refuse(Code::InvalidMemcpyDirection,
                  "the copy's kind is {}, but it goes from {} to {} memory, which is kind {}", kind,
                  source.kind(), destination.kind(), actual);
  return {};
}

Outcome copyPageable(Machine &machine, Stream &stream, const Range &destination,
                     const Range &source, size_t bytes) {
  if (stream.capture)
    return ruinCapture(*stream.capture, Code::StreamCaptureUnsupported,
                       "a copy of pageable memory");
  auto *hostDestination = reinterpret_cast<std::byte *>(destination.address);
  const auto *hostSource = reinterpret_cast<const std::byte *>(source.address);

  if (destination.onDevice() && bytes <= largestStagedBytes) {
    auto run = [&machine, address = destination.address,
                staged = std::vector(hostSource, hostSource + bytes)](Stream &runningOn) {
      noteCopyToDevice(machine, runningOn, address, staged.size());
      return toOutcome(machine.memory.write(address, staged));
    };
    return submit(machine, stream,
                  std::make_shared<Work>(Work{"a copy", std::move(run), {destination.use()}}));
  }

  // The rest block the caller, so the copy can use its memory directly.
  auto run = [&machine, destination, source, hostDestination, hostSource, bytes](Stream &) {
    if (destination.onDevice())
      return toOutcome(machine.memory.write(destination.address, {hostSource, bytes}));
    if (source.onDevice())
      return toOutcome(machine.memory.read(source.address, {hostDestination, bytes}));
    std::memmove(hostDestination, hostSource, bytes);
    return Outcome();
  };
  INGOT_SIM_CHECK(submit(machine, stream, std::make_shared<Work>(Work{"a copy", std::move(run)})));
  return runUntil(machine, stream.end());
}

enum class Blocking { No, UnlessOnDevice };

/// Whether the caller has named the device of each end, or means that of the stream.
enum class Devices { OfStream, Named };

Outcome checkReachable(const Machine &machine, const Stream &stream, const Range &range,
                       const char *user) {
  if (!range.allocation)
    return {};
  return machine.checkReachable(stream.gpu, range.allocation->id, Code::InvalidValue, user);
}

Outcome copy(Machine &machine, void *streamHandle, void *to, const void *from, size_t bytes,
             int kind, Blocking blocking, Devices devices = Devices::OfStream) {
  INGOT_SIM_GET(stream, machine.findStream(streamHandle));
  if (stream->isNull)
    INGOT_SIM_CHECK(checkNullStreamUse(machine));
  if (bytes == 0)
    return {};
  INGOT_SIM_GET(destination, findRange(machine, to, bytes, "destination"));
  INGOT_SIM_GET(source, findRange(machine, from, bytes, "source"));
  INGOT_SIM_CHECK(checkKind(kind, destination, source));
  if (devices == Devices::OfStream) {
    INGOT_SIM_CHECK(checkReachable(machine, *stream, destination, "a copy"));
    INGOT_SIM_CHECK(checkReachable(machine, *stream, source, "a copy"));
  }

  if (destination.allocation && source.allocation) {
    bool isUpload = destination.onDevice() && !source.onDevice();
    auto run = [&machine, to, from, bytes, isUpload](Stream &runningOn) {
      if (isUpload)
        noteCopyToDevice(machine, runningOn, addressOf(to), bytes);
      return toOutcome(machine.memory.copy(addressOf(to), addressOf(from), bytes));
    };
    Work work = {"a copy", std::move(run), {destination.use(), source.use()}};
    INGOT_SIM_CHECK(submit(machine, *stream, std::make_shared<Work>(std::move(work))));
  } else {
    INGOT_SIM_CHECK(copyPageable(machine, *stream, destination, source, bytes));
  }
  if (blocking == Blocking::No || (destination.onDevice() && source.onDevice()))
    return {};
  return runUntil(machine, stream->end());
}

Outcome fill(Machine &machine, void *streamHandle, void *pointer, int value, size_t bytes,
             Blocking blocking) {
  INGOT_SIM_GET(stream, machine.findStream(streamHandle));
  if (stream->isNull)
    INGOT_SIM_CHECK(checkNullStreamUse(machine));
  if (bytes == 0)
    return {};
  INGOT_SIM_GET(range, findRange(machine, pointer, bytes, "destination"));
  if (!range.allocation)
    return refuse(Code::InvalidValue, "{} is pageable memory, which cannot be filled", pointer);
  INGOT_SIM_CHECK(checkReachable(machine, *stream, range, "a fill"));
  auto run = [&machine, pointer, value, bytes](Stream &) {
    return toOutcome(machine.memory.fill(addressOf(pointer), static_cast<uint8_t>(value), bytes));
  };
  INGOT_SIM_CHECK(submit(machine, *stream,
                         std::make_shared<Work>(Work{"a fill", std::move(run), {range.use()}})));
  if (blocking == Blocking::No || range.onDevice())
    return {};
  return runUntil(machine, stream->end());
}

Outcome checkOwner(const Machine &machine, const void *pointer, int gpu) {
  INGOT_SIM_CHECK(machine.checkGpuIndex(gpu));
  const Allocation *allocation = machine.memory.find(addressOf(pointer));
  if (!allocation || allocation->pinned || machine.owners.at(allocation->id) != gpu)
    return refuse(Code::InvalidValue, "{} is not memory of device {}", pointer, gpu);
  return {};
}

} // namespace

int hipMemcpy(void *destination, const void *source, size_t bytes, int kind) {
  return enter(__func__, [&](Machine &machine) {
    return copy(machine, nullptr, destination, source, bytes, kind, Blocking::UnlessOnDevice);
  });
}

int hipMemcpyAsync(void *destination, const void *source, size_t bytes, int kind, void *stream) {
  return enter(__func__, [&](Machine &machine) {
    return copy(machine, stream, destination, source, bytes, kind, Blocking::No);
  });
}

int hipMemcpyPeerAsync(void *destination, int destinationGpu, const void *source, int sourceGpu,
                       size_t bytes, void *stream) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    if (bytes != 0) {
      INGOT_SIM_CHECK(checkOwner(machine, destination, destinationGpu));
      INGOT_SIM_CHECK(checkOwner(machine, source, sourceGpu));
    }
    return copy(machine, stream, destination, source, bytes, kindDeviceToDevice, Blocking::No,
                Devices::Named);
  });
}

int hipMemset(void *destination, int value, size_t bytes) {
  return enter(__func__, [&](Machine &machine) {
    return fill(machine, nullptr, destination, value, bytes, Blocking::UnlessOnDevice);
  });
}

int hipMemsetAsync(void *destination, int value, size_t bytes, void *stream) {
  return enter(__func__, [&](Machine &machine) {
    return fill(machine, stream, destination, value, bytes, Blocking::No);
  });
}
