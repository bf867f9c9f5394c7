// Prints the result of `kernel-to-emitc` as HIP source.
#pragma once

#include "codegen/emit/DeviceLibrary.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

struct HipSource {
  /// What must come before `kernels`.
  DeviceHeaders headers;
  std::string kernels;

  /// The library of `headers`, and then the kernels: all that a toolchain reads.
  Result<std::string> selfContained(const Target &target) const;
  bool operator==(const HipSource &) const = default;
};

/// The module's kernels of one role, or all of them.
mlir::FailureOr<HipSource> printHip(mlir::ModuleOp module, const Target &target,
                                    std::optional<Role> role);

} // namespace ingot::kernel
