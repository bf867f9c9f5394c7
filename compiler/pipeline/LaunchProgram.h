// Writes a target's planned programs as the data that the runtime executes.
#pragma once

#include "compiler/pipeline/WeightTable.h"

namespace ingot {

/// What one GPU holds of a page of each group, and of a state.
struct CacheShare {
  std::vector<uint64_t> pageBytes;
  uint64_t stateBytes = 0;
};

/// The entry point of the programs whose names start with `prefix`. A launch's kernel index is that
/// kernel's place in the module.
schema::EntryPointT describePrograms(mlir::ModuleOp module, llvm::StringRef prefix,
                                     const schema::HeaderT &header, const CacheShare &share,
                                     WeightTable &weights);

/// The entry point of artifact/Sampling.h, if the module has its program.
std::optional<schema::EntryPointT> describeSampler(mlir::ModuleOp module, WeightTable &weights);

} // namespace ingot
