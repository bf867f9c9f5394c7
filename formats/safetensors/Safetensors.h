// Reads weights in the safetensors format, from one file or from shards.
#pragma once

#include "support/weights/Tensor.h"

namespace ingot {

/// `path` is a .safetensors file, or a folder with one such file or with
/// model.safetensors.index.json. Tensors keep the names that they have there, except that a
/// GPTQ or AWQ layer of a folder becomes a `weight` of a grouped type: see PackedLayers.h. Those
/// whose names start with `skipped` are left out, whatever their type.
Result<WeightFiles> readSafetensors(const std::filesystem::path &path,
                                    std::string_view skipped = {});

} // namespace ingot
