// Gathers the built targets, the weights and the tokenizer into an artifact.
#pragma once

#include "compiler/pipeline/Import.h"
#include "compiler/pipeline/TargetBuild.h"

namespace ingot {

/// `model.module` is the fused decoder from which `builds` were made.
Status writeArtifact(const ImportedModel &model, const std::vector<TargetBuild> &builds,
                     const CompileOptions &options);

} // namespace ingot
