// Presents a Hugging Face folder's tensors as the model's GGUF would hold them.
#pragma once

#include "compiler/description/Conventions.h"
#include "support/weights/Tensor.h"

namespace ingot {

/// A tensor's name without the modules that hold the whole text model.
std::string_view withoutWrappers(std::string_view name, const Conventions &conventions);

/// Leaves out the image encoder and cached rope tables. An unknown tensor keeps its name.
Result<Weights> toGgufTensors(Weights stored, const Conventions &conventions, int64_t headSize);

/// What a text-only folder calls the tensor.
std::string toFolderName(const std::string &ggufName, const Conventions &conventions);

} // namespace ingot
