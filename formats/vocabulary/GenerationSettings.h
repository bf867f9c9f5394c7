// Reads what a model's files say about choosing its tokens.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

#include <filesystem>

namespace ingot {

class Metadata;

struct GenerationSettings {
  /// The error names a recommendation that ingot cannot follow.
  Result<schema::RecommendedSamplingT> sampling;
  /// As the files have them, so they may name tokens that the model lacks.
  std::vector<int64_t> suppressed;
  std::vector<int64_t> suppressedFirst;
};

/// From a GGUF's `general.sampling.*` and `tokenizer.ggml.suppress_tokens`.
Result<GenerationSettings> importGenerationSettings(const Metadata &metadata);

/// From a folder's generation_config.json, or else its config.json. Notes the file in `inputs`.
Result<GenerationSettings> importGenerationSettings(const std::filesystem::path &folder,
                                                    std::vector<std::filesystem::path> &inputs);

/// Leaves out the tokens that a model with `choices` logits could not pick anyway.
Status storeGenerationSettings(const GenerationSettings &settings, int64_t choices,
                               schema::HeaderT &header);

} // namespace ingot
