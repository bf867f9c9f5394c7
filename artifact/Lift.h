// Rewrites the header of an older format in today's form. Nothing else knows what the formats were.
#pragma once

#include "artifact/Artifact_generated.h"
#include "support/Result.h"

namespace ingot::artifact {

/// The header need not be valid, and must be validated afterwards. It grows by a bounded amount for
/// each of its arguments.
Status lift(schema::HeaderT &header, uint32_t version);

} // namespace ingot::artifact
