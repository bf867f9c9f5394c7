// How many tokens a decoder can pick from.
#pragma once

#include "artifact/Artifact_generated.h"

#include <algorithm>

namespace ingot {

/// Logits past the vocabulary only pad a row.
inline uint32_t countChoices(const schema::DecoderT &decoder) {
  return std::min(decoder.logit_count, decoder.vocabulary_size);
}

} // namespace ingot
