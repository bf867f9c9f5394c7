// Reads a Hugging Face config.json as metadata.
#pragma once

#include "formats/gguf/Metadata.h"

#include <filesystem>

namespace ingot {

struct Config {
  /// Keys are in lower case, and dotted for members of nested objects: "rope_scaling.factor".
  Metadata::Entries entries;
  /// The keys whose value is null, which switches off what a default would switch on.
  std::vector<std::string> nulls;
};

Result<Config> readConfig(const std::filesystem::path &path);

} // namespace ingot
