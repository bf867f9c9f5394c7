// Writes the sizes of one entry point as expressions over its dimensions.
#pragma once

#include "artifact/Artifact_generated.h"
#include "dialects/kernel/KernelDialect.h"
#include "support/Result.h"

namespace ingot {

class ExpressionWriter {
public:
  using Expression = std::unique_ptr<schema::ExpressionT>;

  /// Lists the dimensions of `source` in `entry`, and if that has a `graph`, where each comes from.
  ExpressionWriter(kernel::EntryPointOp source, schema::EntryPointT &entry);

  Expression write(Dim size);
  /// `start` plus `size`. A null `start` is 0.
  Expression add(const schema::ExpressionT *start, Dim size);

  /// Fails if a size could not be written.
  Status status;

private:
  using Terms = std::vector<schema::Term>;

  void appendPostfix(Dim size, Terms &terms);
  void appendCall(Dim size, Terms &terms);
  schema::Term addDimension(std::string name, schema::DimensionSourceT source);
  /// Where the runtime can derive dimensions, makes one of a long expression, so that it is stored
  /// and evaluated once.
  Terms shorten(Terms terms);

  schema::EntryPointT &entry;
  llvm::StringMap<uint32_t> inputs;
  /// Dimensions, and all else that is no polynomial.
  llvm::DenseMap<Dim, Terms> atoms;
};

} // namespace ingot
