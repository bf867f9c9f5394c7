// Gathers the built targets, the weights and the tokenizer into an artifact.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/pipeline/TargetBuild.h"

namespace ingot {

/// Each list has a build for each target.
struct Builds {
  /// The fused functions of a decoder that is split; otherwise null.
  mlir::OwningOpRef<mlir::ModuleOp> ranks;
  std::vector<TargetBuild> model;
  std::vector<TargetBuild> images;
};

/// `model.module` is a plain graph, or the whole decoder, fused.
Status writeArtifact(const ImportedModel &model, const Builds &builds,
                     const CompileOptions &options);

} // namespace ingot
