// Takes a fused decoder or a plain graph to built kernels, for every target.
#pragma once

#include "artifact/Artifact_generated.h"
#include "codegen/toolchain/CodeObject.h"
#include "compiler/pipeline/Options.h"
#include "dialects/kernel/KernelDialect.h"

namespace ingot {

/// The kernels of one role. The roles are built side by side.
struct BuiltModule {
  kernel::Role role;
  std::string source;
  std::string code;
  ResourcesByKernel resources;
};

struct TargetBuild {
  const Target *target;
  /// The `kernel` dialect, with its memory planned.
  mlir::OwningOpRef<mlir::ModuleOp> kernels;
  std::vector<BuiltModule> modules;
  /// The roles, or the tuning keys of kernels, whose usual tiles spilled registers.
  llvm::SmallVector<std::string> leanRoles;
};

/// `options.activations` is set. Fails if a kernel needs scratch memory even with smaller tiles, or
/// more LDS than its GPU has. `decoder` is null for a plain graph.
Result<std::vector<TargetBuild>> buildTargets(mlir::ModuleOp fused, const schema::DecoderT *decoder,
                                              const CompileOptions &options);

/// All of a target's kernels, or those of one role.
Result<std::string> hipSource(const TargetBuild &build, std::optional<kernel::Role> role);

} // namespace ingot
