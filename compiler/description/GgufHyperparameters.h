// Reads the hyperparameters in a GGUF's metadata.
#pragma once

#include "compiler/description/Conventions.h"
#include "compiler/description/Hyperparameters.h"

namespace ingot {

Result<Hyperparameters> readGgufHyperparameters(const Metadata &metadata,
                                                const Conventions &conventions);

} // namespace ingot
