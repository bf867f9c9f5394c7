// Turns a model's files into the `llm` dialect.
#pragma once

#include "compiler/description/ModelDescription.h"
#include "dialects/llm/LlmDialect.h"

namespace ingot {

struct ModelOptions {
  /// Empty for the model's own. It may be longer than that.
  std::optional<int64_t> contextLength;
  /// Lets the tokens of a span see each other, also in a model that was not made for it.
  bool prefixLm = false;
  /// Whether there is an image encoder, in an architecture that can take one.
  bool takesImages = false;
  /// A draft layer scores only so many of the first tokens. Empty for all.
  std::optional<int64_t> draftVocabulary;
};

/// What proposes tokens for a model.
struct DrafterDescription : ModelDescription {
  /// Whether it is a model of its own, which reads nothing of the other.
  bool isWholeModel = false;
};

/// As in ModelDescription.h, for the architectures that `buildModel` supports.
Result<ModelDescription> describeModel(const std::filesystem::path &path);
Result<WeightFiles> openWeights(const std::filesystem::path &path);

/// The model's own draft layer.
Result<DrafterDescription> describeDraftLayer(const ModelDescription &model);
/// A small model, an assistant, a block drafter, or a file that has only a model's draft layer.
Result<DrafterDescription> describeDrafter(const std::filesystem::path &path);

/// A verified module. Fails if a tensor is missing, misshapen or left unused. Its caches are f16.
/// The weights of `drafter` have `draftPrefix` before their names.
Result<mlir::OwningOpRef<mlir::ModuleOp>> buildModel(mlir::MLIRContext &context,
                                                     const ModelDescription &model,
                                                     const ModelOptions &options,
                                                     const DrafterDescription *drafter = nullptr);

} // namespace ingot
