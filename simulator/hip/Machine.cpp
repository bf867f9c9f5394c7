// Starts the simulated machine, and guards the way into it.
#include "simulator/hip/Machine.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <new>

namespace ingot::sim::hip {
namespace {

struct Process {
  std::mutex mutex;
  std::unique_ptr<Machine> machine;
  std::atomic<bool> printFaults = true;
};

/// Never destroyed, because callers release their handles from their own exit handlers.
Process &process() {
  static auto *state = new Process;
  return *state;
}

struct ThreadChoice {
  void *machine = nullptr;
  int gpu = 0;
};

thread_local ThreadChoice threadChoice;
thread_local std::string threadFault;
thread_local const char *outerCall = nullptr;

} // namespace

void *newHandle() {
  static std::atomic<uintptr_t> next = 0x1000;
  return reinterpret_cast<void *>(next += 16);
}

uint64_t Gpu::freeBytes() const {
  // A real driver keeps some memory for itself.
  uint64_t reservedBytes = settings.memoryBytes / 64;
  return settings.memoryBytes - reservedBytes - allocatedBytes;
}

Machine::Machine(Settings machineSettings) : settings(std::move(machineSettings)) {
  for (const GpuSettings &gpu : settings.gpus) {
    auto nullStream = std::make_shared<Stream>();
    nullStream->gpu = static_cast<int>(gpus.size());
    nullStream->isNull = true;
    amdGpus += gpu.isNvidia() ? 0 : 1;
    gpus.push_back({.settings = gpu, .nullStream = std::move(nullStream)});
  }
}

void Machine::pause() {
  ++pausedThreads;
  process().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  process().mutex.lock();
  --pausedThreads;
}

Outcome Machine::checkReachable(int gpu, uint64_t allocationId, Code code,
                                std::string_view user) const {
  auto owner = owners.find(allocationId);
  if (owner == owners.end() || owner->second == gpu ||
      gpus[gpu].enabledPeers.contains(owner->second))
    return {};
  return refuse(code, "{} on device {} uses memory of device {} without peer access", user, gpu,
                owner->second);
}

Outcome Machine::checkGpuIndex(int index) const {
  if (index < 0 || index >= amdGpus)
    return refuse(Code::InvalidDevice, "there is no device {} among {}", index, amdGpus);
  return {};
}

Outcome Machine::checkCurrent(int gpu, const char *noun) const {
  if (gpu != current())
    return refuse(Code::InvalidHandle,
                  "the {} belongs to device {}, but this thread's current device is {}", noun, gpu,
                  current());
  return {};
}

Answer<std::shared_ptr<Stream>> Machine::findStream(void *handle) const {
  if (!handle)
    return gpus[current()].nullStream;
  return findCurrent(streams, handle, "stream");
}

int Machine::current() const { return threadChoice.machine == identity ? threadChoice.gpu : 0; }

void Machine::setCurrent(int index) const { threadChoice = {identity, index}; }

int enterUnstarted(const char *call,
                   const std::function<Outcome(std::unique_ptr<Machine> &)> &body) {
  std::lock_guard lock(process().mutex);
  Outcome outcome;
  try {
    outcome = body(process().machine);
  } catch (const std::bad_alloc &) {
    outcome = refuse(Code::OutOfMemory, "the simulator ran out of host memory");
  }
  if (outcome)
    return 0;

  const Refusal &refusal = outcome.error();
  if (refusal.code == Code::NotReady || refusal.code == Code::NoDevice)
    threadFault = refusal.reason;
  else
    reportFault(outerCall ? outerCall : call, refusal.reason);
  return static_cast<int>(refusal.code);
}

int enter(const char *call, const std::function<Outcome(Machine &)> &body) {
  return enterUnstarted(call, [&](std::unique_ptr<Machine> &machine) -> Outcome {
    if (!machine) {
      INGOT_SIM_GET(settings, Settings::read(nullptr));
      machine = std::make_unique<Machine>(std::move(settings));
    }
    if (machine->gpus.empty())
      return refuse(Code::NoDevice, "the simulated machine has no GPU");
    return body(*machine);
  });
}

int callUnderName(const char *name, const std::function<int()> &call) {
  outerCall = name;
  int code = call();
  outerCall = nullptr;
  return code;
}

void reportFault(const char *call, const std::string &reason) {
  threadFault = reason;
  if (process().printFaults)
    std::fprintf(stderr, "ingot simulator: %s: %s\n", call, reason.c_str());
}

const std::string &lastFault() { return threadFault; }

void setPrintFaults(bool enabled) { process().printFaults = enabled; }

} // namespace ingot::sim::hip
