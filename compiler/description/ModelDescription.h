// One description of a model, whether it came from a GGUF or from a Hugging Face folder.
#pragma once

#include "compiler/description/Conventions.h"
#include "compiler/description/Hyperparameters.h"
#include "formats/gguf/GgufFile.h"

namespace ingot {

/// The weights have the names, row order and values that the model's GGUF would hold, after the
/// architecture's `prepareTensors`.
struct ModelDescription : WeightFiles {
  std::filesystem::path path;
  std::string name;
  /// As GGUF's `general.architecture` has it.
  std::string architecture;
  Hyperparameters hyperparameters;
  /// What the user's file calls a tensor, for messages.
  std::function<std::string(const std::string &ggufName)> nameInFile = std::identity();
  /// Empty for a folder.
  std::optional<GgufFile> gguf;
  /// Those of a layer that only proposes tokens, named as a model of that one layer would have them
  /// in this kind of file.
  Weights draftTensors;

  /// Fails, naming the tensor as the file does, if it is missing or has another shape.
  Status checkShape(const std::string &tensor, const std::vector<int64_t> &shape) const;
};

/// `path` is a GGUF or a folder. A key that changes the mathematics is honoured or refused by name.
/// compiler/models/Models.h has overloads of these two that supply `known`.
Result<ModelDescription> describeModel(const std::filesystem::path &path,
                                       std::span<const Conventions> known);

/// What a module puts before the names of its drafter's tensors.
inline constexpr std::string_view draftPrefix = "draft.";

/// The model's `draftTensors` as a model of one layer.
Result<ModelDescription> describeDraftLayer(const ModelDescription &model,
                                            const Conventions &conventions);

/// Moves a drafter's tensors into a model's, under their prefix.
void addDraftWeights(WeightFiles &model, WeightFiles drafter);

/// The weights of any GGUF, .safetensors file or folder. Those of a model whose architecture is
/// known are as `describeModel` gives them; all others are as stored.
Result<WeightFiles> openWeights(const std::filesystem::path &path,
                                std::span<const Conventions> known);

} // namespace ingot
