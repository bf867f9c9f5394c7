// Builds the parts of a decoder that lie outside its layers.
#pragma once

#include "compiler/models/Models.h"
#include "dialects/llm/Scalar.h"

#include <llvm/ADT/StringMap.h>

namespace ingot {

class LayerBuilder;

/// Tensors are named as in GGUF, without ".weight". A missing or misshapen one does not interrupt
/// the architecture's code: the first fault is kept, and `build` fails with it.
class ModelBuilder {
public:
  /// `addDrafter` runs once the decoder is whole.
  static Result<mlir::OwningOpRef<mlir::ModuleOp>>
  build(mlir::MLIRContext &context, const ModelDescription &model, const ModelOptions &options,
        llvm::function_ref<mlir::Value(ModelBuilder &)> buildLogits,
        llvm::function_ref<Status(ModelBuilder &)> addDrafter);

  const Hyperparameters &hyperparameters() const { return model.hyperparameters; }

  mlir::Value embedding() { return embedding("token_embd", hyperparameters().embeddingLength); }
  mlir::Value embedding(const std::string &name, int64_t width);
  mlir::Value positionEmbedding();
  /// Replaces the rows of images' tokens, if the model takes images.
  mlir::Value withImages(mlir::Value embedded);
  /// Applies `buildLayer` once for each layer, with a checkpoint before the first and after each.
  mlir::Value layers(mlir::Value x,
                     llvm::function_ref<mlir::Value(LayerBuilder &, mlir::Value)> buildLayer);
  /// The final norm, the output matrix or else the embedding's, and any scale or soft cap.
  mlir::Value logits(mlir::Value x);
  mlir::Value outputRows(mlir::Value x);
  /// Only that matrix. With `mostTokens`, only for so many of the first tokens.
  mlir::Value head(mlir::Value x, std::optional<int64_t> mostTokens = std::nullopt);
  /// A drafter has none.
  void checkpoint(mlir::Location location, mlir::Value x, llvm::StringRef name);

  mlir::Value scale(mlir::Value x, double factor);
  mlir::Value add(mlir::Location location, mlir::Value left, mlir::Value right);
  mlir::Value reshape(mlir::Value x, llvm::ArrayRef<int64_t> rowShape);
  /// All heads share the weight.
  mlir::Value rmsNorm(mlir::Value x, const std::string &name);
  /// Each head has a weight of its own. Adds NAME.bias if the model has it, as `linear` does.
  mlir::Value layerNorm(mlir::Value x, const std::string &name);
  mlir::Value linear(mlir::Value x, const std::string &name, int64_t outputs);

  /// The same for the parts' rows side by side, as a sum of each part's own product.
  mlir::Value linearOfJoined(llvm::ArrayRef<mlir::Value> parts, const std::string &name,
                             int64_t outputs);

  // These take a tensor's whole name.
  bool has(const std::string &tensor) const { return model.weights.contains(tensor); }
  /// Marks the tensor as used. Null, with the fault recorded, unless it has this shape.
  const Tensor *take(const std::string &tensor, llvm::ArrayRef<int64_t> shape);
  mlir::Value weight(const std::string &tensor, llvm::ArrayRef<int64_t> shape);

  int64_t vocabularySize() const;
  /// Null but for a drafter's, which two functions share.
  mlir::StringAttr nameOfCache(const std::string &layer);
  mlir::Location at(llvm::StringRef name);
  void refuse(std::string_view complaint);
  bool hasFailed() const { return error.has_value(); }

  mlir::OpBuilder builder;
  const ModelOptions &options;
  mlir::Value batch;

private:
  friend class DraftBuilder;

  ModelBuilder(mlir::MLIRContext &context, const ModelDescription &model,
               const ModelOptions &options)
      : builder(&context), options(options), model(model) {}

  static Status checkSizes(const ModelDescription &model, const ModelOptions &options);
  /// Adds a function to the module, and goes into it.
  mlir::func::FuncOp startFunction(mlir::ModuleOp module, llvm::StringRef name);
  void enter(mlir::func::FuncOp function);
  void endFunction(mlir::ValueRange results);
  /// With `keptOutputs`, only the first rows of the matrix count.
  mlir::Value multiply(mlir::Location location, mlir::Value x, const std::string &tensor,
                       int64_t outputs, std::optional<int64_t> keptOutputs = std::nullopt);
  /// Fails with the first fault, or an unused tensor.
  Status finish(mlir::ModuleOp module);

  const ModelDescription &model;
  /// Set for a drafter's own tensors: the tokens of the model that it drafts for.
  std::optional<int64_t> draftedTokens;
  /// Null for a tensor whose values went into an attribute, or into another function.
  llvm::StringMap<mlir::Value> usedTensors;
  /// The input of each layer, and the result of the last.
  llvm::SmallVector<mlir::Value> streams;
  std::optional<Error> error;
};

} // namespace ingot
