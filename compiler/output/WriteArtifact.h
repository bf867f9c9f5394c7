// Gathers the built targets, the weights and the tokenizer into an artifact.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/pipeline/TargetBuild.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// Each list has a build for each target.
struct Builds {
  std::vector<TargetBuild> model;
  std::vector<TargetBuild> images;
  /// What their kernels read.
  Weights weights;
};

/// `model.module` is a plain graph, or the whole decoder, planned.
Status writeArtifact(const ImportedModel &model, const Builds &builds,
                     const CompileOptions &options);

} // namespace ingot
