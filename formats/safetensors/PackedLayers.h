// Finds the GPTQ or AWQ layers among a folder's tensors, and checks that their parts agree.
#pragma once

#include "formats/safetensors/QuantizationSettings.h"
#include "formats/safetensors/StoredTensor.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// Takes each layer's `qweight`, `qzeros`, `scales` and `g_idx` out of `stored`. Gives its `weight`
/// in a grouped type and, if that has its columns in another order, its `input_order`.
Result<Weights> takePackedLayers(StoredTensors &stored, const QuantizationSettings &settings);

} // namespace ingot
