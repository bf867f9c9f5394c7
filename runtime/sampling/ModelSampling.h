// What an artifact says about sampling, and how that gives way to its user.
#pragma once

#include "artifact/Artifact_generated.h"
#include "runtime/sampling/Sampler.h"

namespace ingot {

/// The settings that a user or a model has chosen. Any may be absent.
using SamplingChoices = schema::RecommendedSamplingT;

/// Each setting is the user's, else the model's, else that of `fallback`.
SamplingOptions chooseSampling(const SamplingChoices &user, const schema::HeaderT &model,
                               SamplingOptions fallback = {});

/// A view of the header.
Suppression suppressionOf(const schema::HeaderT &model);

} // namespace ingot
