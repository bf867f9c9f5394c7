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
  static Result<mlir::OwningOpRef<mlir::ModuleOp>>
  build(mlir::MLIRContext &context, const ModelDescription &model, const ModelOptions &options,
        llvm::function_ref<mlir::Value(ModelBuilder &)> buildLogits);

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

  mlir::Value scale(mlir::Value x, double factor);
  mlir::Value add(mlir::Location location, mlir::Value left, mlir::Value right);
  mlir::Value reshape(mlir::Value x, llvm::ArrayRef<int64_t> rowShape);
  /// All heads share the weight.
  mlir::Value rmsNorm(mlir::Value x, const std::string &name);
  /// Each head has a weight of its own. Adds NAME.bias if the model has it, as `linear` does.
  mlir::Value layerNorm(mlir::Value x, const std::string &name);
  mlir::Value linear(mlir::Value x, const std::string &name, int64_t outputs);

  // These take a tensor's whole name.
  bool has(const std::string &tensor) const { return model.weights.contains(tensor); }
  /// Marks the tensor as used. Null, with the fault recorded, unless it has this shape.
  const Tensor *take(const std::string &tensor, llvm::ArrayRef<int64_t> shape);
  mlir::Value weight(const std::string &tensor, llvm::ArrayRef<int64_t> shape);

  mlir::Location at(llvm::StringRef name);
  void refuse(std::string_view complaint);
  bool hasFailed() const { return error.has_value(); }

  mlir::OpBuilder builder;
  const ModelOptions &options;
  mlir::Value batch;

private:
  ModelBuilder(mlir::MLIRContext &context, const ModelDescription &model,
               const ModelOptions &options)
      : builder(&context), options(options), model(model) {}

  int64_t vocabularySize() const;
  mlir::Value multiply(mlir::Location location, mlir::Value x, const std::string &tensor,
                       int64_t outputs);
  void refuseUnusedTensors();

  const ModelDescription &model;
  /// Null for a tensor whose values went into an attribute.
  llvm::StringMap<mlir::Value> usedTensors;
  std::optional<Error> error;
};

} // namespace ingot
