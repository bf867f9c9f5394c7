// Builds a drafter's two functions after the decoder that it drafts for.
#pragma once

#include "compiler/models/ModelBuilder.h"

namespace ingot {

class DraftBuilder {
public:
  /// `target` has built its decoder. `drafter` has the tensors that `buildDrafter` finds in `own`.
  static Status build(ModelBuilder &target, const ModelDescription &drafter,
                      llvm::function_ref<void(DraftBuilder &)> buildDrafter);

  /// The follower returns what must be computed: its caches, or the last of its rows.
  void follower(llvm::function_ref<llvm::SmallVector<mlir::Value>()> body);
  /// The drafter returns logits.
  void drafter(llm::DraftKind kind, llvm::function_ref<mlir::Value()> body,
               int64_t mostTokens = dev::mostRoundRows - 1, int64_t maskToken = 0);
  /// Both of them, for a whole model of this architecture.
  void wholeModel(mlir::Value (*buildLogits)(ModelBuilder &));

  /// In the follower: the input of one of the target's layers, or the result of the last.
  mlir::Value tap(int64_t layer);
  /// The target's rows after its final norm.
  mlir::Value finalRows();
  /// The target's last cache of that kind, as it is before the drafter's position.
  mlir::Value targetCache(bool windowed);
  mlir::Value recall(mlir::Value rows = {});
  void remember(mlir::Value rows, bool again = false);
  /// The drafter's own embeddings and output matrix if it has them, or else the target's.
  mlir::Value embedding();
  mlir::Value head(mlir::Value normed, std::optional<int64_t> mostTokens = std::nullopt);

  const std::string &targetArchitecture() const { return target.model.architecture; }
  /// Refuses a drafter that was made for a model of another width.
  void requireWidth(int64_t width);

  ModelBuilder &target;
  ModelBuilder own;

private:
  DraftBuilder(ModelBuilder &target, const ModelDescription &drafter, const ModelOptions &options);
  void function(llvm::StringRef name, llvm::function_ref<llvm::SmallVector<mlir::Value>()> body);

  mlir::func::FuncOp decoder;
  mlir::ModuleOp module;
  llvm::SmallVector<int64_t> tappedLayers;
};

} // namespace ingot
