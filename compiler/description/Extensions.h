// Refuses the extensions that change what a model's weights mean from outside its own settings.
#pragma once

#include "formats/gguf/Metadata.h"

#include <filesystem>

namespace ingot {

/// The keys that llama.cpp reads outside an architecture's prefix. Quantizers leave notes there
/// too, under names of their own, so these are refused from a list.
Status refuseExtensionKeys(const Metadata &gguf);

/// The files beside config.json that transformers or llama.cpp's converter acts on.
Status refuseExtensionFiles(const std::filesystem::path &folder);

} // namespace ingot
