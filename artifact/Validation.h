// Checks what the FlatBuffers verifier cannot: indices, expressions and ranges.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

#include <optional>

namespace ingot::artifact {

/// Once this passes, every index in the header can be followed and every expression evaluated.
/// Blobs must end by `dataEnd`.
Status validate(const schema::HeaderT &header, uint64_t dataEnd);

/// The position of a blob in `header.blobs`.
std::optional<size_t> findBlob(const schema::HeaderT &header, const schema::Blob &blob);

inline bool isSynthetic(const schema::WeightT &weight) { return weight.data->offset() == 0; }

} // namespace ingot::artifact
