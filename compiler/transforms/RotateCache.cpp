// Rotates heads by a Hadamard matrix before a block format rounds them.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_ROTATECACHE
#include "compiler/transforms/Passes.h.inc"

namespace {

/// Values are rotated back in the next linear layer's prologue, where a short transform is cheap.
constexpr int64_t maxValueRotation = 64;

void rotate(OpOperand &operand, int64_t size) {
  OpBuilder builder(operand.getOwner());
  operand.set(HadamardOp::create(builder, operand.getOwner()->getLoc(), operand.get(), size));
}

/// Works on merged heads, the form in which a linear layer can fuse it.
void rotateBack(AttentionOp attention, int64_t size) {
  OpBuilder builder(attention);
  builder.setInsertionPointAfter(attention);
  Location location = attention.getLoc();
  RankedTensorType heads = attention.getType();
  auto merged =
      ReshapeOp::create(builder, location, withRowShape(heads, rowWidth(heads)), attention);
  Value rotated = HadamardOp::create(builder, location, merged, size);
  attention.getResult().replaceAllUsesExcept(ReshapeOp::create(builder, location, heads, rotated),
                                             merged);
}

struct RotateCache : impl::RotateCacheBase<RotateCache> {
  void runOnOperation() override {
    getOperation().walk([](AppendOp append) {
      CacheType cache = append.getType();
      auto attentions = llvm::map_to_vector(append->getUsers(), llvm::CastTo<AttentionOp>);
      int64_t size = int64_t{1} << llvm::countr_zero(static_cast<uint64_t>(cache.getDim()));
      if (isBlockFormat(cache.getK())) {
        rotate(append.getKeysMutable(), size);
        for (AttentionOp attention : attentions)
          rotate(attention.getQueriesMutable(), size);
      }
      if (isBlockFormat(cache.getV())) {
        size = std::min(size, maxValueRotation);
        rotate(append.getValuesMutable(), size);
        for (AttentionOp attention : attentions)
          rotateBack(attention, size);
      }
    });
  }
};

} // namespace
} // namespace ingot::llm
