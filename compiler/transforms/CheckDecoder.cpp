// Checks that a module is a decoder that the later passes can compile.
#include "compiler/transforms/CheckDrafter.h"
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_CHECKDECODER
#include "compiler/transforms/Passes.h.inc"

namespace {

bool isLogits(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 2 && isTokenTensor(type) && hasOutputRows(type) &&
         tensor.getElementType().isF32();
}

LogicalResult checkOp(Operation &op, DenseSet<StringRef> &checkpoints) {
  if (!isDecoderOp(&op))
    return op.emitOpError("cannot be compiled here; scalar arithmetic goes inside llm.elementwise, "
                          "and the compiler forms fusions itself");
  // A drafter's table may lack the last tokens of the model's.
  if (auto part = dyn_cast<RankOpInterface>(op);
      part && part.belongsToRank() && !(isa<EmbeddingShareOp>(op) && isOfDrafter(&op)))
    return op.emitOpError("belongs to a split decoder; write the whole one, and split it with "
                          "--tensor-parallel or --layer-split");
  // Passes rotate and scale what a cache holds, and undo that only around attention.
  if (!isa<AppendOp, AttentionOp>(op) &&
      llvm::any_of(op.getOperandTypes(), llvm::IsaPred<CacheType>))
    return op.emitOpError("cannot read a cache; only llm.attention can");
  // MLIR keeps any attribute, so a misspelt one would change nothing and say nothing.
  if (DictionaryAttr unknown = op.getDiscardableAttrDictionary(); !unknown.empty())
    return op.emitOpError() << "has no attribute " << unknown.begin()->getName();
  auto checkpoint = dyn_cast<CheckpointOp>(op);
  if (checkpoint && !checkpoints.insert(checkpoint.getName()).second)
    return op.emitOpError() << "repeats the name " << checkpoint.getNameAttr();
  return success();
}

LogicalResult checkDecoder(ModuleOp module) {
  if (contextLength(module) == 0)
    return emitError(module.getLoc(), "the module needs the attribute llm.context_length");
  SmallVector<StringRef> names = {decoderName};
  if (draftOf(module))
    names.append({followerName, drafterName});
  auto isFunction = [](Operation &op, StringRef name) {
    auto function = dyn_cast<func::FuncOp>(op);
    return function && function.getName() == name && function.getBody().hasOneBlock();
  };
  if (!llvm::all_of_zip(*module.getBody(), names, isFunction))
    return emitError(module.getLoc(), "the module must hold only func.func @decoder, with one "
                                      "block; with llm.draft, then @follower and @drafter");

  bool supported = true;
  DenseSet<StringRef> checkpoints;
  for (auto function : module.getOps<func::FuncOp>()) {
    bool hasLogits = function.getName() != followerName;
    if (function.getNumArguments() != 1 || !isa<BatchType>(function.getArgumentTypes()[0]) ||
        (hasLogits && (function.getNumResults() != 1 || !isLogits(function.getResultTypes()[0]))))
      return emitError(function.getLoc())
             << "@" << function.getName() << " must take a !llm.batch"
             << (hasLogits ? " and return tensor<?xNxf32, #llm.outputs>" : "");
    for (Operation &op : function.front().without_terminator())
      supported &= succeeded(checkOp(op, checkpoints));
  }
  return success(supported && succeeded(checkDrafter(module)));
}

struct CheckDecoder : impl::CheckDecoderBase<CheckDecoder> {
  void runOnOperation() override {
    if (failed(checkDecoder(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
