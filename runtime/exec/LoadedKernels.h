// The kernels that some entry points launch, on a device.
#pragma once

#include "artifact/Reader.h"
#include "runtime/driver/Device.h"
#include "runtime/exec/EntryPoint.h"

namespace ingot::exec {

struct LoadedKernels {
  /// Loads only the modules that are needed.
  static Result<LoadedKernels> load(artifact::Reader &artifact, const schema::TargetT &target,
                                    const EntryPoints &entries, driver::Device &device);

  std::map<uint32_t, driver::Module> modules;
  /// By the kernel's position in the target.
  std::vector<driver::Function> functions;
};

} // namespace ingot::exec
