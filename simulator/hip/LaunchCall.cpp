// hipModuleLaunchKernel: checks a launch, freezes its arguments and queues it. cuLaunchKernel comes
// here too, after its own checks.
#include "simulator/Dispatch.h"
#include "simulator/costs/Placement.h"
#include "simulator/hip/Stream.h"
#include "simulator/ptx/Launch.h"

#include <cstring>
#include <limits>

using namespace ingot::sim;
using namespace ingot::sim::hip;

namespace {

constexpr uint64_t maxThreads = 1024;
/// HIP takes 65536 too, which is one more than it reports.
constexpr uint32_t maxGridHeight = 65535;

Outcome checkShape(const Launch &launch, const Kernel &kernel, const GpuSettings &gpu) {
  uint64_t threads = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    char name = "xyz"[axis];
    uint64_t groups = launch.grid[axis];
    uint64_t width = launch.block[axis];
    uint64_t mostGroups = axis == 0 ? std::numeric_limits<int32_t>::max() : maxGridHeight;
    if (groups == 0 || groups > mostGroups)
      return refuse(Code::InvalidValue, "grid {} is {}; expected 1 to {}", name, groups,
                    mostGroups);
    if (width == 0 || width > maxThreads)
      return refuse(Code::InvalidValue, "block {} is {}; expected 1 to {}", name, width,
                    maxThreads);
    if (groups * width > std::numeric_limits<uint32_t>::max())
      return refuse(Code::InvalidConfiguration, "grid {} times block {} is {}, past 32 bits", name,
                    name, groups * width);
    threads *= width;
  }
  if (threads > maxThreads)
    return refuse(Code::InvalidValue, "the block has {} threads; expected at most {}", threads,
                  maxThreads);
  if (uint64_t(kernel.staticLdsBytes) + launch.dynamicLdsBytes > gpu.ldsBytes())
    return refuse(Code::InvalidValue, "{} static and {} dynamic bytes of LDS exceed {}'s {}",
                  kernel.staticLdsBytes, launch.dynamicLdsBytes, gpu.processor, gpu.ldsBytes());
  if (threads > kernel.maxWorkgroupSize)
    return refuse(Code::LaunchFailure, "the block has {} threads, but the kernel's bound is {}",
                  threads, kernel.maxWorkgroupSize);
  return {};
}

/// `extra` is exactly {HIP_LAUNCH_PARAM_BUFFER_POINTER, buffer, _BUFFER_SIZE, &size, _END}, where
/// CUDA has another end.
Answer<const std::byte *> findArgumentBuffer(void **extra, const Function &function) {
  const Kernel &kernel = *function.kernel;
  uint64_t end = function.entry ? 0 : 3;
  if (addressOf(extra[0]) != 1 || addressOf(extra[2]) != 2 || addressOf(extra[4]) != end ||
      !extra[1] || !extra[3])
    return refuse(Code::InvalidValue, "`extra` is not {{1, buffer, 2, &size, {}}}", end);
  size_t size = *static_cast<const size_t *>(extra[3]);
  if (size < kernel.explicitBytes)
    return refuse(Code::InvalidValue, "`extra` holds {} bytes, but the arguments take {}", size,
                  kernel.explicitBytes);
  return static_cast<const std::byte *>(extra[1]);
}

Answer<std::vector<std::byte>> packArguments(const Function &function, void **parameters,
                                             void **extra) {
  const Kernel &kernel = *function.kernel;
  if (parameters && extra)
    return refuse(Code::InvalidValue, "both `kernelParams` and `extra` are given");
  if (!parameters && !extra && !kernel.arguments.empty())
    return refuse(Code::InvalidValue, "its {} arguments are not given", kernel.arguments.size());
  const std::byte *buffer = nullptr;
  if (extra) {
    INGOT_SIM_GET(found, findArgumentBuffer(extra, function));
    buffer = found;
  }

  // Padding between arguments is not copied, so it holds a NaN pattern.
  std::vector<std::byte> packed(kernel.explicitBytes, std::byte{0xff});
  for (size_t index = 0; index < kernel.arguments.size(); ++index) {
    const KernelArgument &argument = kernel.arguments[index];
    const void *value = parameters ? parameters[index] : buffer + argument.offset;
    if (!value)
      return refuse(Code::InvalidValue, "`kernelParams` has null for argument {}", index);
    std::memcpy(packed.data() + argument.offset, value, argument.size);
  }
  return packed;
}

/// The allocations that the pointer arguments point into.
std::vector<BufferUse> findBuffers(const Memory &memory, const Kernel &kernel,
                                   const std::vector<std::byte> &arguments) {
  std::vector<BufferUse> buffers;
  for (const KernelArgument &argument : kernel.arguments) {
    uint64_t address = 0;
    if (argument.kind != "global_buffer" || argument.size != sizeof address)
      continue;
    std::memcpy(&address, &arguments[argument.offset], sizeof address);
    if (const Allocation *allocation = memory.find(address))
      buffers.push_back({allocation->address, allocation->id});
  }
  return buffers;
}

Outcome checkReachable(const Machine &machine, int gpu, const Kernel &kernel, uint64_t id) {
  return machine.checkReachable(gpu, id, Code::IllegalAddress, "kernel " + kernel.name);
}

CountedLaunch countLaunch(const Memory &memory, const Function &function, const Launch &launch,
                          const Counters &counters) {
  const Kernel &kernel = *function.kernel;
  CountedLaunch counted = {.kernel = kernel.name,
                           .instructions = counters.instructions,
                           .costs = function.entry ? ptx::sizeOf(launch)
                                                   : costsOnCard(kernel, launch, counters)};
  for (const auto &[address, allocation] : memory.allocations()) {
    if (auto loaded = counters.bytesLoaded.find(allocation.id);
        loaded != counters.bytesLoaded.end())
      counted.bytesLoadedByAddress[address] = loaded->second;
  }
  return counted;
}

LaunchKind kindOf(const Kernel &kernel, const Launch &launch) {
  std::vector<std::byte> values;
  for (const KernelArgument &argument : kernel.arguments)
    if (argument.kind != "global_buffer")
      std::ranges::copy(launch.arguments.subspan(argument.offset, argument.size),
                        std::back_inserter(values));
  return {&kernel, launch.grid, launch.block, std::move(values)};
}

Outcome runKernel(Machine &machine, Stream &stream, const Function &function, const Launch &launch,
                  const std::vector<BufferUse> &buffers) {
  const Kernel &kernel = *function.kernel;
  for (const BufferUse &buffer : buffers)
    INGOT_SIM_CHECK(checkReachable(machine, stream.gpu, kernel, buffer.id));
  Options options = machine.settings.execution;
  options.countCosts = stream.counting;
  options.sample = stream.counting && stream.sampling;
  if (options.sample) {
    if (auto first = stream.firstOfKind.find(kindOf(kernel, launch));
        first != stream.firstOfKind.end()) {
      stream.counted.push_back(stream.counted[first->second]);
      return {};
    }
  }
  Expected<Counters> counters =
      function.entry ? ptx::runEntry(*function.entry, launch, machine.memory, options)
                     : dispatch(kernel, launch, machine.memory, options);
  if (!counters)
    return refuse(counters.error());
  for (const auto &[id, bytes] : counters->bytesLoaded)
    INGOT_SIM_CHECK(checkReachable(machine, stream.gpu, kernel, id));
  if (options.sample)
    stream.firstOfKind[kindOf(kernel, launch)] = stream.counted.size();
  if (stream.counting)
    stream.counted.push_back(countLaunch(machine.memory, function, launch, *counters));
  return {};
}

Answer<Work> prepareLaunch(Machine &machine, const Stream &stream, const Function &function,
                           const Launch &shape, void **parameters, void **extra) {
  const Kernel &kernel = *function.kernel;
  std::shared_ptr<Module> module = function.module.lock();
  if (module->gpu != stream.gpu)
    return refuse(Code::InvalidDevice, "it was loaded for device {}, but the stream is on {}",
                  module->gpu, stream.gpu);
  INGOT_SIM_CHECK(module->checkImageUnchanged());
  if (!function.entry)
    INGOT_SIM_CHECK(checkShape(shape, kernel, machine.gpus[stream.gpu].settings));
  INGOT_SIM_GET(arguments, packArguments(function, parameters, extra));
  if (++machine.launchCalls == machine.settings.failingLaunch)
    return refuse(Code::LaunchFailure, "INGOT_SIM_FAIL_LAUNCH fails launch {}",
                  machine.launchCalls);

  std::vector<BufferUse> buffers = findBuffers(machine.memory, kernel, arguments);
  auto run = [&machine, function, shape, arguments, buffers](Stream &runningOn) {
    Launch launch = shape;
    launch.arguments = arguments;
    return runKernel(machine, runningOn, function, launch, buffers);
  };
  return Work{"kernel " + kernel.name, std::move(run), std::move(buffers), function.module};
}

} // namespace

int hipModuleLaunchKernel(void *handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                          unsigned blockX, unsigned blockY, unsigned blockZ,
                          unsigned dynamicLdsBytes, void *streamHandle, void **parameters,
                          void **extra) {
  return enter(__func__, [&](Machine &machine) -> Outcome {
    INGOT_SIM_GET(function, machine.functions.find(handle));
    INGOT_SIM_GET(stream, machine.findStream(streamHandle));
    Launch shape = {.grid = {gridX, gridY, gridZ},
                    .block = {blockX, blockY, blockZ},
                    .dynamicLdsBytes = dynamicLdsBytes};
    Answer<Work> work = prepareLaunch(machine, *stream, *function, shape, parameters, extra);
    if (!work)
      return refuse(work.error().code, "kernel {}: {}", function->kernel->name,
                    work.error().reason);
    return submit(machine, *stream, std::make_shared<Work>(std::move(*work)));
  });
}
