// Reads what the kernels of a built module need from the GPU.
#pragma once

#include "codegen/targets/Target.h"

#include <map>
#include <string>

namespace ingot {

struct KernelResources {
  /// 0 for PTX, whose registers the driver assigns.
  uint32_t vgprs = 0;
  uint32_t ldsBytes = 0;
  uint32_t scratchBytes = 0;
};

using ResourcesByKernel = std::map<std::string, KernelResources, std::less<>>;

Result<ResourcesByKernel> readResources(const Target &target, std::string_view code);

} // namespace ingot
