// Rotates heads by a Hadamard matrix before a block format rounds them.
#include "compiler/transforms/Passes.h"

#include <mlir/Transforms/WalkPatternRewriteDriver.h>

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_ROTATECACHE
#include "compiler/transforms/Passes.h.inc"

namespace {

/// Values are rotated back in the next linear layer's prologue, where a short transform is cheap.
constexpr int64_t maxValueRotation = 64;

/// The length of the transform of keys and of values; 0 where their format has no blocks.
struct Rotations {
  explicit Rotations(CacheType cache) {
    int64_t size = int64_t{1} << llvm::countr_zero(static_cast<uint64_t>(cache.getDim()));
    keys = isBlockFormat(cache.getK()) ? size : 0;
    values = isBlockFormat(cache.getV()) ? std::min(size, maxValueRotation) : 0;
  }

  int64_t keys;
  int64_t values;
};

void rotate(PatternRewriter &rewriter, OpOperand &operand, int64_t size) {
  Operation *owner = operand.getOwner();
  Value rotated = HadamardOp::create(rewriter, owner->getLoc(), operand.get(), size);
  rewriter.modifyOpInPlace(owner, [&] { operand.set(rotated); });
}

/// Works on merged heads, the form in which a linear layer can fuse it.
void rotateBack(PatternRewriter &rewriter, AttentionOp attention, int64_t size) {
  rewriter.setInsertionPointAfter(attention);
  Location location = attention.getLoc();
  RankedTensorType heads = attention.getType();
  auto merged =
      ReshapeOp::create(rewriter, location, withRowShape(heads, rowWidth(heads)), attention);
  Value rotated = HadamardOp::create(rewriter, location, merged, size);
  Value split = ReshapeOp::create(rewriter, location, heads, rotated);
  rewriter.replaceAllUsesExcept(attention.getResult(), split, merged);
}

LogicalResult rotateAppend(AppendOp append, PatternRewriter &rewriter) {
  auto [keys, values] = Rotations(append.getType());
  if (keys)
    rotate(rewriter, append.getKeysMutable(), keys);
  if (values)
    rotate(rewriter, append.getValuesMutable(), values);
  return success(keys || values);
}

LogicalResult rotateAttention(AttentionOp attention, PatternRewriter &rewriter) {
  if (!isa_and_present<AppendOp, CacheOp>(attention.getCache().getDefiningOp()))
    return failure();
  auto [keys, values] = Rotations(attention.getCache().getType());
  if (keys)
    rotate(rewriter, attention.getQueriesMutable(), keys);
  if (values)
    rotateBack(rewriter, attention, values);
  return success(keys || values);
}

struct RotateCache : impl::RotateCacheBase<RotateCache> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(rotateAppend).add(rotateAttention);
    // This driver visits each op once; the patterns would match their own results.
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};

} // namespace
} // namespace ingot::llm
