// CUDA's calls for finding and describing devices, and for their primary contexts.
#include "simulator/cuda/Entry.h"
#include "simulator/ptx/Launch.h"

#include <algorithm>
#include <charconv>

namespace ingot::sim::cuda {
namespace {

int countNvidiaGpus(const Machine &machine) { return machine.gpus.size() - machine.amdGpus; }

/// The position in the machine of the GPU that CUDA calls `device`.
Answer<int> findNvidiaGpu(const Machine &machine, int device) {
  if (device < 0 || device >= countNvidiaGpus(machine))
    return refuse(Code::InvalidDevice, "there is no device {} among {}", device,
                  countNvidiaGpus(machine));
  return machine.amdGpus + device;
}

int enterDevice(const char *call, const void *result, int device,
                const std::function<Outcome(hip::Gpu &)> &body) {
  return enterStarted(call, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(result, "the result"));
    INGOT_SIM_GET(gpu, findNvidiaGpu(machine, device));
    return body(machine.gpus[gpu]);
  });
}

std::map<int, int> attributesOf(const hip::GpuSettings &gpu) {
  int capability = 0;
  const std::string &name = gpu.processor;
  std::from_chars(name.data() + name.find('_') + 1, name.data() + name.size(), capability);
  return {
      {/*MAX_THREADS_PER_BLOCK*/ 1, 1024},
      {/*MAX_SHARED_MEMORY_PER_BLOCK*/ 8, ptx::card::plainSharedBytes},
      {/*WARP_SIZE*/ 10, ptx::warpSize},
      {/*MULTIPROCESSOR_COUNT*/ 16, ptx::card::multiprocessors},
      {/*INTEGRATED*/ 18, gpu.integrated},
      {/*COMPUTE_CAPABILITY_MAJOR*/ 75, capability / 10},
      {/*COMPUTE_CAPABILITY_MINOR*/ 76, capability % 10},
      {/*MAX_SHARED_MEMORY_PER_BLOCK_OPTIN*/ 97, ptx::card::mostSharedBytes},
  };
}

/// The driver would destroy them under their owners.
Outcome checkNothingLeft(const Machine &machine, int gpu) {
  auto hasAny = [&](const auto &table) {
    return std::ranges::any_of(table.all(),
                               [&](const auto &entry) { return entry.second->gpu == gpu; });
  };
  if (machine.gpus[gpu].allocatedBytes != 0 || hasAny(machine.streams) || hasAny(machine.events) ||
      hasAny(machine.modules) || hasAny(machine.graphs) || hasAny(machine.executableGraphs))
    return refuse(Code::IllegalState,
                  "the context still has memory, streams, events, modules or graphs");
  return {};
}

} // namespace
} // namespace ingot::sim::cuda

using namespace ingot::sim;

int cuInit(unsigned flags) {
  return hip::enter(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    if (flags != 0)
      return refuse(hip::Code::InvalidValue, "the flags are {}; expected 0", flags);
    if (cuda::countNvidiaGpus(machine) == 0)
      return refuse(hip::Code::NoDevice, "the simulated machine has no NVIDIA GPU");
    machine.hasStartedCuda = true;
    return {};
  });
}

int cuDriverGetVersion(int *version) {
  return hip::enterUnstarted(__func__, [&](std::unique_ptr<hip::Machine> &) -> hip::Outcome {
    INGOT_SIM_CHECK(hip::requireNonNull(version, "the result"));
    *version = 12 * 1000 + 1 * 10;
    return {};
  });
}

int cuDeviceGetCount(int *count) {
  return cuda::enterStarted(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    INGOT_SIM_CHECK(hip::requireNonNull(count, "the result"));
    *count = cuda::countNvidiaGpus(machine);
    return {};
  });
}

int cuDeviceGet(int *device, int ordinal) {
  return cuda::enterDevice(__func__, device, ordinal, [&](hip::Gpu &) {
    *device = ordinal;
    return hip::Outcome();
  });
}

int cuDeviceGetName(char *name, int length, int device) {
  return cuda::enterDevice(__func__, name, device, [&](hip::Gpu &) -> hip::Outcome {
    if (length <= 0)
      return refuse(hip::Code::InvalidValue, "the name has room for {} bytes", length);
    name[hip::productName.copy(name, length - 1)] = '\0';
    return {};
  });
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return cuda::enterDevice(__func__, value, device, [&](hip::Gpu &gpu) -> hip::Outcome {
    std::map<int, int> attributes = cuda::attributesOf(gpu.settings);
    if (!attributes.contains(attribute))
      return refuse(hip::Code::InvalidValue, "the simulator has no attribute {}", attribute);
    *value = attributes[attribute];
    return {};
  });
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
  return cuda::enterDevice(__func__, bytes, device, [&](hip::Gpu &gpu) {
    *bytes = gpu.settings.memoryBytes;
    return hip::Outcome();
  });
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  return cuda::enterDevice(__func__, static_cast<void *>(context), device, [&](hip::Gpu &gpu) {
    ++gpu.contextHolders;
    *context = gpu.context;
    return hip::Outcome();
  });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return cuda::enterStarted(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    INGOT_SIM_GET(index, cuda::findNvidiaGpu(machine, device));
    hip::Gpu &gpu = machine.gpus[index];
    if (gpu.contextHolders == 0)
      return refuse(hip::Code::InvalidContext, "the context of device {} is not retained", device);
    if (gpu.contextHolders == 1)
      INGOT_SIM_CHECK(cuda::checkNothingLeft(machine, index));
    --gpu.contextHolders;
    return {};
  });
}

int cuCtxSetCurrent(void *context) {
  return cuda::enterStarted(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    if (context) {
      auto gpu = std::ranges::find(machine.gpus, context, &hip::Gpu::context);
      if (gpu == machine.gpus.end() || gpu->contextHolders == 0)
        return refuse(hip::Code::InvalidContext, "the context was released or never retained");
      machine.setCurrent(gpu - machine.gpus.begin());
    }
    cuda::setThreadContext(context);
    return {};
  });
}
