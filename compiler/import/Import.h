// Reads any kind of model into the `llm` dialect.
#pragma once

#include "artifact/Artifact_generated.h"
#include "compiler/pipeline/Options.h"
#include "dialects/graph/Constant.h"
#include "formats/vocabulary/GenerationSettings.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/OwningOpRef.h>

namespace ingot {

struct ImageEncoder {
  /// A plain graph.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  schema::ImageEncoderT description;
};

/// The data that its modules name is in their context's ModelData.
struct ImportedModel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  bool isPlainGraph = false;
  /// Every file that was read.
  std::vector<std::filesystem::path> inputs;
  std::optional<schema::VocabularyT> vocabulary;
  GenerationSettings generation;
  schema::Pooling pooling = schema::Pooling::Undeclared;
  std::optional<ImageEncoder> images;
};

/// Opens every file, refuses flags that do not fit the model, and leaves its weights unread.
Result<ImportedModel> importModel(mlir::MLIRContext &context, const CompileOptions &options);

/// Runs the passes that take an imported module to the stage that `--emit llm` prints.
Status finishImport(mlir::ModuleOp module, const CompileOptions &options);

/// For a module whose text is in `options.model`: opens `options.weights`, or else its
/// `llm.source`, and gives its context their data. The result has no module.
Result<ImportedModel> openSource(mlir::ModuleOp module, const CompileOptions &options);

} // namespace ingot
