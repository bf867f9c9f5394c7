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
};

/// As in ModelDescription.h, for the architectures that `buildModel` supports.
Result<ModelDescription> describeModel(const std::filesystem::path &path);
Result<WeightFiles> openWeights(const std::filesystem::path &path);

/// A verified module. Fails if a tensor is missing, misshapen or left unused. Its caches are f16.
Result<mlir::OwningOpRef<mlir::ModuleOp>>
buildModel(mlir::MLIRContext &context, const ModelDescription &model, const ModelOptions &options);

} // namespace ingot
