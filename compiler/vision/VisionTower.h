// One description of Gemma 3's image encoder, from llama.cpp's mmproj file or a Hugging Face
// folder.
#pragma once

#include "support/weights/Tensor.h"

#include <array>
#include <optional>

namespace ingot {

/// Tensors have the names and values of an mmproj file.
struct VisionTower : WeightFiles {
  static constexpr int64_t maxImageSize = 4096;

  std::filesystem::path path;
  int64_t imageSize = 0;
  int64_t patchSize = 0;
  int64_t width = 0;
  int64_t hiddenWidth = 0;
  int64_t heads = 0;
  int64_t layers = 0;
  /// This many patches each way make one token.
  int64_t pooling = 0;
  double epsilon = 0;

  /// A channel's byte becomes (byte * byteScale - mean) / deviation.
  double byteScale = 1.0 / 255;
  std::vector<double> means = {0.5, 0.5, 0.5};
  std::vector<double> deviations = {0.5, 0.5, 0.5};
  bool resamplesBicubic = false;
  /// Stands for each of an image's tokens in a prompt of ids.
  int64_t placeholder = 262144;
};

Result<VisionTower> readMmproj(const std::filesystem::path &path);

/// Empty if the folder holds no Gemma 3 with a vision tower.
Result<std::optional<VisionTower>> readFolderTower(const std::filesystem::path &folder);

} // namespace ingot
