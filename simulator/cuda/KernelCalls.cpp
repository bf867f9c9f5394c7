// CUDA's calls for loading PTX and launching its kernels.
#include "simulator/Host.h"
#include "simulator/cuda/Entry.h"
#include "simulator/hip/Capture.h"
#include "simulator/ptx/Launch.h"

#include <limits>

namespace ingot::sim::cuda {
namespace {

constexpr int jitErrorLog = 5;
constexpr int jitErrorLogBytes = 6;
constexpr int attributeMaxDynamicSharedBytes = 8;

/// The options that the simulator knows.
struct ErrorLog {
  static Answer<ErrorLog> find(unsigned count, const int *options, void **values) {
    if (count != 0 && (!options || !values))
      return refuse(Code::InvalidValue, "the {} options are not given", count);
    ErrorLog log;
    for (unsigned index = 0; index < count; ++index) {
      if (options[index] == jitErrorLog)
        log.text = static_cast<char *>(values[index]);
      else if (options[index] == jitErrorLogBytes)
        log.bytes = hip::addressOf(values[index]);
      else
        return refuse(Code::InvalidValue, "the simulator has no option {}", options[index]);
    }
    return log;
  }

  void write(const std::string &message) const {
    if (text && bytes != 0)
      text[message.copy(text, bytes - 1)] = '\0';
  }

  char *text = nullptr;
  /// It travels in the pointer itself.
  unsigned bytes = 0;
};

Answer<std::shared_ptr<hip::Function>> findPtxFunction(const Machine &machine, void *handle) {
  INGOT_SIM_GET(function, machine.functions.find(handle));
  INGOT_SIM_CHECK(machine.checkCurrent(function->module.lock()->gpu, "function"));
  return function;
}

Answer<uint32_t> staticSharedBytes(const ptx::Entry &entry) {
  Expected<const ptx::Program *> program = entry.decoded();
  if (!program)
    return refuse(Code::InvalidPtx, "{}", program.error().message);
  if ((*program)->sharedBytes > ptx::card::plainSharedBytes)
    return refuse(Code::InvalidPtx, "it has {} static bytes of shared memory; expected at most {}",
                  (*program)->sharedBytes, ptx::card::plainSharedBytes);
  return (*program)->sharedBytes;
}

Outcome checkLaunch(const hip::Function &function, const Launch &launch) {
  constexpr uint32_t mostBlocks[] = {std::numeric_limits<int32_t>::max(), 65535, 65535};
  constexpr uint32_t mostThreads[] = {1024, 1024, 64};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] == 0 || launch.grid[axis] > mostBlocks[axis])
      return refuse(Code::InvalidValue, "grid {} is {}; expected 1 to {}", "xyz"[axis],
                    launch.grid[axis], mostBlocks[axis]);
    if (launch.block[axis] == 0 || launch.block[axis] > mostThreads[axis])
      return refuse(Code::InvalidValue, "block {} is {}; expected 1 to {}", "xyz"[axis],
                    launch.block[axis], mostThreads[axis]);
  }
  const ptx::Entry &entry = *function.entry;
  uint32_t threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (uint32_t bound = std::min(entry.maxWorkgroupSize, mostThreads[0]); threads > bound)
    return refuse(Code::InvalidValue, "the block has {} threads; expected at most {}", threads,
                  bound);
  if (auto required = entry.requiredBlock; required && *required != launch.block)
    return refuse(Code::InvalidValue, "it requires blocks of {} x {} x {} threads", (*required)[0],
                  (*required)[1], (*required)[2]);
  INGOT_SIM_GET(staticBytes, staticSharedBytes(entry));
  uint32_t allowed = function.maxDynamicBytes.value_or(ptx::card::plainSharedBytes - staticBytes);
  if (launch.dynamicLdsBytes > allowed)
    return refuse(Code::InvalidValue,
                  "{} dynamic bytes of shared memory exceed its {}, which cuFuncSetAttribute sets",
                  launch.dynamicLdsBytes, allowed);
  return {};
}

} // namespace
} // namespace ingot::sim::cuda

using namespace ingot::sim;

int cuModuleLoadDataEx(void **result, const void *image, unsigned count, int *options,
                       void **values) {
  return cuda::enterContext(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    INGOT_SIM_CHECK(hip::requireNonNull(result, "the result"));
    INGOT_SIM_CHECK(hip::requireNonNull(image, "the image"));
    INGOT_SIM_CHECK(checkUnsafeCall(machine, "loading a module"));
    INGOT_SIM_GET(log, cuda::ErrorLog::find(count, options, values));
    const std::string &processor = machine.gpus[machine.current()].settings.processor;
    if (processor != "sm_90")
      return refuse(hip::Code::NoBinaryForGpu, "the simulator can list {} but cannot run its code",
                    processor);
    if (Expected<void> host = checkHost(); !host)
      return hip::refuse(host.error());
    Expected<std::unique_ptr<ptx::Module>> text =
        ptx::Module::load(static_cast<const char *>(image));
    if (!text) {
      log.write(text.error().message);
      return refuse(hip::Code::InvalidPtx, "{}", log.text ? "see the log" : text.error().message);
    }
    *result = machine.modules.add(std::make_shared<hip::Module>(
        hip::Module{.gpu = machine.current(), .text = std::move(*text)}));
    return {};
  });
}

int cuModuleGetFunction(void **result, void *module, const char *name) {
  return cuda::forward(__func__, [&] { return hipModuleGetFunction(result, module, name); });
}

int cuModuleUnload(void *module) {
  return cuda::forward(__func__, [&] { return hipModuleUnload(module); });
}

int cuFuncSetAttribute(void *handle, int attribute, int value) {
  return cuda::enterContext(__func__, [&](hip::Machine &machine) -> hip::Outcome {
    INGOT_SIM_GET(function, cuda::findPtxFunction(machine, handle));
    if (attribute != cuda::attributeMaxDynamicSharedBytes)
      return refuse(hip::Code::InvalidValue, "the simulator has no attribute {}", attribute);
    INGOT_SIM_GET(staticBytes, cuda::staticSharedBytes(*function->entry));
    if (value < 0 || staticBytes + value > ptx::card::mostSharedBytes)
      return refuse(hip::Code::InvalidValue,
                    "{} static and {} dynamic bytes of shared memory exceed sm_90's {}",
                    staticBytes, value, ptx::card::mostSharedBytes);
    function->maxDynamicBytes = value;
    return {};
  });
}

int cuLaunchKernel(void *handle, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                   unsigned blockY, unsigned blockZ, unsigned dynamicSharedBytes, void *stream,
                   void **parameters, void **extra) {
  auto check = [&](hip::Machine &machine) -> hip::Outcome {
    INGOT_SIM_GET(function, cuda::findPtxFunction(machine, handle));
    hip::Outcome checked = cuda::checkLaunch(
        *function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, dynamicSharedBytes});
    if (!checked)
      return refuse(checked.error().code, "kernel {}: {}", function->kernel->name,
                    checked.error().reason);
    return {};
  };
  return cuda::forward(__func__, check, [&] {
    return hipModuleLaunchKernel(handle, gridX, gridY, gridZ, blockX, blockY, blockZ,
                                 dynamicSharedBytes, stream, parameters, extra);
  });
}
