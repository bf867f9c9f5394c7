// Reads the hyperparameters in a Hugging Face folder's config.json.
#pragma once

#include "compiler/description/Conventions.h"
#include "compiler/description/Hyperparameters.h"
#include "formats/safetensors/Config.h"

namespace ingot {

struct FolderSettings {
  Hyperparameters hyperparameters;
  /// Tensors that config.json says exist, by their GGUF names, each with the key that says so.
  std::map<std::string, std::string> promisedTensors;
};

/// `file` names the config in errors.
Result<FolderSettings> readFolderSettings(const Config &config, const std::string &file,
                                          const Conventions &conventions, const FolderType &type);

} // namespace ingot
