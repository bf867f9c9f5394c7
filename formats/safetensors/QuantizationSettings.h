// Reads how a Hugging Face folder says that its linear layers are quantized.
#pragma once

#include "support/Result.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace ingot {

enum class PackedFormat {
  /// Stores each zero point less one.
  GptqV1,
  GptqV2,
  Awq,
};

struct QuantizationSettings {
  PackedFormat format;
  int64_t bits;
  /// -1 is a whole row.
  int64_t groupSize;
  bool isSymmetric = false;
  bool hasActOrder = false;
  /// `dynamic` gives some layers other settings, which their tensors then show.
  bool variesByLayer = false;
  /// The files beside config.json that were read.
  std::vector<std::filesystem::path> inputs;
};

/// From `quantization_config` in config.json, and from the quantizer's own file. Empty if the
/// folder has neither.
Result<std::optional<QuantizationSettings>>
readQuantizationSettings(const std::filesystem::path &folder);

} // namespace ingot
