// HIP's calls for finding, describing and choosing devices.
#include "simulator/hip/Capture.h"
#include "simulator/hip/Stream.h"

#include <cstring>
#include <limits>

using namespace ingot::sim::hip;

namespace {

/// An integer that hipDeviceGetAttribute and the properties both give.
struct Fact {
  int attribute;
  size_t propertyOffset;
  int value;
};

std::vector<Fact> factsOf(const GpuSettings &gpu, int index) {
  // From gfx10 on, HIP counts workgroup processors, which are pairs of compute units.
  auto processors = static_cast<int>(gpu.computeUnits / (gpu.isGfx10OrLater() ? 2 : 1));
  return {
      {/*Integrated*/ 16, 396, gpu.integrated},
      {/*L2CacheSize*/ 19, 616, 4 << 20},
      {/*MaxBlockDimX*/ 26, 324, 1024},
      {/*MaxBlockDimY*/ 27, 328, 1024},
      {/*MaxBlockDimZ*/ 28, 332, 1024},
      {/*MaxGridDimX*/ 29, 336, std::numeric_limits<int>::max()},
      {/*MaxGridDimY*/ 30, 340, 65535},
      {/*MaxGridDimZ*/ 31, 344, 65535},
      {/*MaxThreadsPerBlock*/ 56, 320, 1024},
      {/*MultiprocessorCount*/ 63, 388, processors},
      {/*PciBusId*/ 67, 584, index + 1},
      // The property is a size_t, whose upper half stays zero.
      {/*MaxSharedMemoryPerBlock*/ 74, 296, static_cast<int>(gpu.ldsBytes())},
      {/*WarpSize*/ 87, 308, gpu.isGfx10OrLater() ? 32 : 64},
  };
}

/// Writes all of hipDeviceProp_tR0600.
void writeProperties(char *properties, const GpuSettings &gpu, int index) {
  constexpr size_t structBytes = 1472;
  constexpr size_t memoryOffset = 288;
  constexpr size_t archNameOffset = 1160;
  constexpr size_t longestText = 255;

  std::memset(properties, 0, structBytes);
  productName.copy(properties, longestText);
  gpu.fullTarget.copy(properties + archNameOffset, longestText);
  std::memcpy(properties + memoryOffset, &gpu.memoryBytes, sizeof gpu.memoryBytes);
  for (const Fact &fact : factsOf(gpu, index))
    std::memcpy(properties + fact.propertyOffset, &fact.value, sizeof fact.value);
}

Outcome checkHasAmdGpu(const Machine &machine) {
  if (machine.amdGpus == 0)
    return refuse(Code::NoDevice, "the simulated machine has no AMD GPU");
  return {};
}

} // namespace

int hipInit(unsigned flags) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    if (flags != 0)
      return refuse(Code::InvalidValue, "the flags are {}; expected 0", flags);
    return checkHasAmdGpu(machine);
  });
}

int hipRuntimeGetVersion(int *version) {
  return enterUnstarted(__func__, [&](std::unique_ptr<Machine> &) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(version, "the result"));
    *version = 6 * 10'000'000 + 3 * 100'000;
    return {};
  });
}

const char *hipGetErrorName(int code) { return errorName(code); }

const char *hipGetErrorString(int code) { return errorName(code); }

int hipGetDeviceCount(int *count) {
  if (count)
    *count = 0;
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(count, "the result"));
    *count = machine.amdGpus;
    return checkHasAmdGpu(machine);
  });
}

int hipSetDevice(int device) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(machine.checkGpuIndex(device));
    machine.setCurrent(device);
    return {};
  });
}

int hipGetDevice(int *device) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(device, "the result"));
    *device = machine.current();
    return {};
  });
}

int hipGetDevicePropertiesR0600(void *properties, int device) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(properties, "the result"));
    INGOT_SIM_CHECK(machine.checkGpuIndex(device));
    writeProperties(static_cast<char *>(properties), machine.gpus[device].settings, device);
    return {};
  });
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(value, "the result"));
    INGOT_SIM_CHECK(machine.checkGpuIndex(device));
    for (const Fact &fact : factsOf(machine.gpus[device].settings, device)) {
      if (fact.attribute == attribute) {
        *value = fact.value;
        return {};
      }
    }
    return refuse(Code::InvalidValue, "the simulator has no attribute {}", attribute);
  });
}

int hipDeviceSynchronize() {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(
        checkNoCapture(machine, Code::StreamCaptureUnsupported, "a wait for the device"));
    return finishGpu(machine, machine.current());
  });
}

int hipDeviceCanAccessPeer(int *canAccess, int device, int peer) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_CHECK(requireNonNull(canAccess, "the result"));
    INGOT_SIM_CHECK(machine.checkGpuIndex(device));
    INGOT_SIM_CHECK(machine.checkGpuIndex(peer));
    *canAccess = device != peer;
    return {};
  });
}

int hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    if (flags != 0)
      return refuse(Code::InvalidValue, "the flags are {}; expected 0", flags);
    INGOT_SIM_CHECK(machine.checkGpuIndex(peer));
    if (peer == machine.current())
      return refuse(Code::InvalidDevice, "device {} is not its own peer", peer);
    if (!machine.gpus[machine.current()].enabledPeers.insert(peer).second)
      return refuse(Code::PeerAccessAlreadyEnabled, "access to device {} is already on", peer);
    return {};
  });
}
