// Loads and validates an AMDGPU code object.
#pragma once

#include "simulator/Failure.h"
#include "simulator/Processor.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::sim {

class CodeObject;
struct ProgramCache;

struct KernelArgument {
  uint32_t offset = 0;
  uint32_t size = 0;
  std::string kind; ///< The metadata's .value_kind, such as "global_buffer" or "by_value".
};

/// The 64 bytes behind a `.kd` symbol, as LLVM's AMDGPUUsage lays them out.
struct KernelDescriptor {
  uint32_t ldsBytes;
  uint32_t scratchBytes;
  uint32_t kernargBytes;
  uint8_t reserved0[4];
  int64_t entryOffset;
  uint8_t reserved1[20];
  uint32_t rsrc3;
  uint32_t rsrc1;
  uint32_t rsrc2;
  uint16_t properties;
  uint16_t kernargPreload;
  uint8_t reserved2[4];
};

/// Where a function lies in a loaded image.
struct CodeRange {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

struct Kernel {
  std::string name;
  std::vector<KernelArgument> arguments; ///< The explicit ones, in order.
  std::vector<KernelArgument> hiddenArguments;
  uint32_t explicitBytes = 0; ///< Where the last explicit argument ends.
  uint32_t kernargBytes = 0;
  uint32_t staticLdsBytes = 0;
  uint32_t scratchBytes = 0; ///< For each work-item.
  uint32_t maxWorkgroupSize = 0;
  unsigned waveSize = 0;

  KernelDescriptor descriptor{};
  CodeRange code;
  const CodeObject *owner = nullptr;
  mutable std::shared_ptr<ProgramCache> program; ///< Decoded at the first dispatch.
};

class CodeObject {
public:
  /// The size of the ELF file at `image`, from its headers alone, as HIP finds it.
  static Expected<size_t> imageSize(const void *image);

  /// Keeps no reference to `image`.
  static Expected<std::unique_ptr<CodeObject>> load(std::span<const std::byte> image,
                                                    const TargetId &target);

  const Processor &processor() const { return *target; }
  std::span<const Kernel> kernels() const { return kernelList; }
  /// Null for an unknown name.
  const Kernel *findKernel(std::string_view name) const;
  /// The loadable segments, each at its virtual address.
  std::span<const std::byte> loadedImage() const { return segments; }
  /// The functions that are not kernels.
  std::span<const CodeRange> functions() const { return functionList; }

private:
  const Processor *target = nullptr;
  std::vector<std::byte> segments;
  std::vector<Kernel> kernelList;
  std::vector<CodeRange> functionList;
};

} // namespace ingot::sim
