// The data that a model's IR only names. Passes find it through their module's context.
#pragma once

#include "dialects/graph/Constant.h"

#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/DialectInterface.h>

namespace ingot {

class ModelData : public mlir::DialectInterface::Base<ModelData> {
public:
  explicit ModelData(mlir::Dialect *dialect) : Base(dialect) {}

  /// It lives as long as the context, and is empty until an importer fills it.
  static ModelData &of(mlir::MLIRContext &context);
  /// For passes: the same, once `opener` has run.
  static mlir::FailureOr<ModelData *> open(mlir::ModuleOp module);

  /// The file or folder that the data is from, for messages.
  std::filesystem::path source;
  /// As the files have them. DeclaredWeights.h gives them as the IR has them.
  Weights weights;
  graph::Constants constants;
  /// If set, fills in the others when a pass first needs them.
  std::function<Status(mlir::ModuleOp)> opener;
};

} // namespace ingot
