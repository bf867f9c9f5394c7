// Chooses the weights that `--quantize` converts.
#pragma once

#include "support/weights/Tensor.h"

namespace ingot {

/// Converts every float matrix whose rows are whole blocks of `type`; norms, biases and matrices
/// too small for a block's scale keep their type. Fails if that leaves no matrix of `type`, since
/// the request would have had no effect.
Status quantize(Weights &weights, WeightType type);

} // namespace ingot
