// HIP's calls for allocating and freeing memory.
#include "simulator/hip/Capture.h"
#include "simulator/hip/Stream.h"

using namespace ingot::sim;
using namespace ingot::sim::hip;

namespace {

/// What device and pinned allocations have in common. Leaves `*result` null.
Outcome startAllocation(Machine &machine, void **result) {
  INGOT_SIM_CHECK(requireNonNull(result, "the result"));
  *result = nullptr;
  INGOT_SIM_CHECK(checkUnsafeCall(machine, "an allocation"));
  INGOT_SIM_CHECK(machine.gpus[machine.current()].health);
  if (++machine.allocationCalls == machine.settings.failingAllocation)
    return refuse(Code::OutOfMemory, "INGOT_SIM_FAIL_ALLOCATION fails allocation {}",
                  machine.allocationCalls);
  return {};
}

Answer<Allocation> findToFree(const Machine &machine, const void *pointer, bool pinned) {
  const Allocation *allocation = machine.memory.find(addressOf(pointer));
  if (!allocation)
    return refuse(Code::InvalidValue, "{} was already freed or never allocated", pointer);
  if (allocation->address != addressOf(pointer))
    return refuse(Code::InvalidValue, "{} lies inside an allocation, not at its start", pointer);
  if (allocation->pinned != pinned)
    return refuse(Code::InvalidValue, "{} is {}", pointer,
                  pinned ? "device memory; use hipFree or cuMemFree"
                         : "pinned memory; use hipHostFree or cuMemFreeHost");
  return *allocation;
}

Outcome release(Machine &machine, const Allocation &allocation) {
  if (Expected<void> released = machine.memory.release(allocation.address); !released)
    return refuse(released.error());
  return {};
}

} // namespace

int hipMemGetInfo(size_t *freeBytes, size_t *totalBytes) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    const Gpu &gpu = machine.gpus[machine.current()];
    if (freeBytes)
      *freeBytes = gpu.freeBytes();
    if (totalBytes)
      *totalBytes = gpu.settings.memoryBytes;
    return {};
  });
}

int hipMalloc(void **result, size_t bytes) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(startAllocation(machine, result));
    if (bytes == 0)
      return {};
    Gpu &gpu = machine.gpus[machine.current()];
    if (bytes > gpu.freeBytes())
      return refuse(Code::OutOfMemory,
                    "{} bytes are free; INGOT_SIM_MEMORY sets the simulated memory in MiB",
                    gpu.freeBytes());
    if (auto largest = machine.settings.largestAllocationBytes; largest && bytes > *largest)
      return refuse(Code::OutOfMemory, "INGOT_SIM_MAX_ALLOCATION allows {} bytes", *largest);

    Expected<uint64_t> address = machine.memory.allocate(bytes);
    if (!address)
      return refuse(address.error());
    gpu.allocatedBytes += bytes;
    machine.owners[machine.memory.find(*address)->id] = machine.current();
    *result = reinterpret_cast<void *>(*address);
    return {};
  });
}

int hipFree(void *pointer) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(checkUnsafeCall(machine, "freeing memory"));
    if (!pointer)
      return {};
    INGOT_SIM_GET(allocation, findToFree(machine, pointer, /*pinned=*/false));
    int owner = machine.owners.at(allocation.id);
    // The memory is freed even if the work that it waited for has failed.
    Outcome finished = finishGpu(machine, owner);
    machine.owners.erase(allocation.id);
    machine.gpus[owner].allocatedBytes -= allocation.size;
    INGOT_SIM_CHECK(release(machine, allocation));
    return finished;
  });
}

int hipHostMalloc(void **result, size_t bytes, unsigned /*flags*/) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(startAllocation(machine, result));
    if (bytes == 0)
      return {};
    Expected<void *> memory = machine.memory.allocatePinned(bytes);
    if (!memory)
      return refuse(memory.error());
    *result = *memory;
    return {};
  });
}

int hipHostFree(void *pointer) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(checkUnsafeCall(machine, "freeing memory"));
    if (!pointer)
      return {};
    INGOT_SIM_GET(allocation, findToFree(machine, pointer, /*pinned=*/true));
    Outcome finished = finishGpu(machine, machine.current());
    INGOT_SIM_CHECK(release(machine, allocation));
    return finished;
  });
}
