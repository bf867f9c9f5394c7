#include "runtime/sampling/ModelSampling.h"

namespace ingot {

static void takeChoices(const SamplingChoices &choices, SamplingOptions &options) {
  options.temperature = choices.temperature.value_or(options.temperature);
  if (choices.top_k)
    options.topK = *choices.top_k;
  options.topP = choices.top_p.value_or(options.topP);
  options.minP = choices.min_p.value_or(options.minP);
  options.repetitionPenalty = choices.repetition_penalty.value_or(options.repetitionPenalty);
}

SamplingOptions chooseSampling(const SamplingChoices &user, const schema::HeaderT &model,
                               SamplingOptions fallback) {
  if (model.sampling)
    takeChoices(*model.sampling, fallback);
  takeChoices(user, fallback);
  return fallback;
}

Suppression suppressionOf(const schema::HeaderT &model) {
  if (!model.vocabulary)
    return {};
  return {.always = model.vocabulary->suppressed, .first = model.vocabulary->suppressed_first};
}

} // namespace ingot
