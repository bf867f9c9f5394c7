// Prints EmitC functions as self-contained HIP source.
#pragma once

#include "codegen/targets/Target.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot::kernel {

/// The device library, then the module's functions of one role, or all of them.
mlir::FailureOr<std::string> printHip(mlir::ModuleOp module, const Target &target,
                                      std::optional<Role> role);

} // namespace ingot::kernel
