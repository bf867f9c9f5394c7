// What `ingot-reference` does once its flags are parsed.
#pragma once

#include "compiler/reference/Request.h"
#include "support/Result.h"

#include <filesystem>
#include <optional>

namespace ingot::reference {

/// An empty string or path is a flag that was not given.
struct Command {
  std::filesystem::path model;
  std::filesystem::path weights;
  std::string quantize;
  std::string keyFormat;
  std::string valueFormat;
  std::optional<int64_t> contextLength;
  bool prefixLm = false;

  Request request;
  std::filesystem::path logits;
  std::filesystem::path checkpointFolder;
  std::filesystem::path savedModule;
};

Status runCommand(const Command &command);

} // namespace ingot::reference
