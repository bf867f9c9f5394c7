// What the flags of `ingot compile` ask for.
#pragma once

#include "codegen/toolchain/Toolchain.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace ingot {

enum class Stage { Llm, Tuning, Kernel, Hip, Assembly, Artifact };

/// Names are in lower case; an empty string or path is a flag that was not given.
struct CompileOptions {
  std::filesystem::path model;
  std::filesystem::path output;
  /// The weights of an .mlir model.
  std::filesystem::path weights;
  std::filesystem::path depfile;
  /// Choices of kernels' shapes.
  std::filesystem::path tuning;
  /// An image encoder: a GGUF, or a folder with a vision tower.
  std::filesystem::path mmproj;
  /// A small model, an assistant, a block drafter or a draft layer.
  std::filesystem::path drafter;
  std::vector<const Target *> targets;
  std::string keyFormat;
  std::string valueFormat;
  std::string activations;
  std::string quantize;
  /// Takes the place of what an encoder's files declare.
  std::string pooling;
  std::optional<int64_t> contextLength;
  bool prefixLm = false;
  bool rotateCache = true;
  bool byteScores = false;
  bool selfTest = false;
  bool syntheticWeights = false;
  Toolchain toolchain = Toolchain::Clang;
  Stage stage = Stage::Artifact;
  /// Leaves out the vision tower of the model's folder.
  bool noMmproj = false;
  bool noDraftLayers = false;
  /// A draft layer scores only so many of the first tokens, which are the commonest; 0 for all. The
  /// whole output matrix of Qwen3.5 would take four fifths of a draft's time.
  int64_t draftVocabulary = 98304;
  /// Leaves out the sampling that the model's files recommend.
  bool noModelSampling = false;
  int64_t tensorParallel = 1;
  /// Each GPU's proportion of the layers.
  std::vector<double> layerSplit;
  /// Builds every kernel, whatever the cache holds.
  bool noCache = false;
  bool printIrAfterAll = false;
};

} // namespace ingot
