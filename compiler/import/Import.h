// Reads any kind of model into the `llm` dialect.
#pragma once

#include "artifact/Artifact_generated.h"
#include "compiler/pipeline/Options.h"
#include "dialects/graph/Constant.h"
#include "formats/vocabulary/GenerationSettings.h"
#include "support/weights/Tensor.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace ingot {

struct ImageEncoder {
  /// A plain graph.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  schema::ImageEncoderT description;
};

/// Every `llm.weight` of the modules is in `weights`, with the module's shape and type.
struct ImportedModel : WeightFiles {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<schema::VocabularyT> vocabulary;
  GenerationSettings generation;
  schema::Pooling pooling = schema::Pooling::Undeclared;
  /// The data of each `graph.weight`, if the module is a plain graph.
  graph::Constants constants;
  std::optional<ImageEncoder> images;
};

Result<ImportedModel> importModel(mlir::MLIRContext &context, const CompileOptions &options);

} // namespace ingot
