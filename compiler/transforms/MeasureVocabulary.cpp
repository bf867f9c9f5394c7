// Notes how many tokens a decoder reads and scores, which its ranks no longer show.
#include "compiler/transforms/Passes.h"

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_MEASUREVOCABULARY
#include "compiler/transforms/Passes.h.inc"

namespace {

struct MeasureVocabulary : impl::MeasureVocabularyBase<MeasureVocabulary> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto decoder = module.lookupSymbol<func::FuncOp>(decoderName);
    if (!decoder || decoder.getNumResults() != 1 || !isTokenTensor(decoder.getResultTypes()[0])) {
      emitError(module.getLoc(), "the pass needs a @decoder that returns logits");
      return signalPassFailure();
    }
    int64_t tokens = maxWidth;
    decoder.walk([&](EmbeddingOp embedding) {
      tokens = std::min(tokens, embedding.getTable().getType().getShape()[0]);
    });
    Builder builder(module);
    LlmDialect::VocabularySizeAttrHelper(&getContext())
        .setAttr(module, builder.getI64IntegerAttr(tokens));
    LlmDialect::LogitCountAttrHelper(&getContext())
        .setAttr(module, builder.getI64IntegerAttr(rowWidth(decoder.getResultTypes()[0])));
    auto drafter = module.lookupSymbol<func::FuncOp>(drafterName);
    if (!drafter || drafter.getNumResults() != 1 || !draftOf(module))
      return;
    LlmDialect::DraftLogitCountAttrHelper(&getContext())
        .setAttr(module, builder.getI64IntegerAttr(rowWidth(drafter.getResultTypes()[0])));
    WalkResult walk = module.walk([&](EmbeddingOp embedding) -> WalkResult {
      if (embedding.getTable().getType().getShape()[0] < tokens)
        return embedding.emitOpError() << "lacks some of the decoder's " << tokens << " tokens";
      return WalkResult::advance();
    });
    if (draftOf(module).getMaskToken() >= tokens)
      walk = emitError(drafter.getLoc()) << "the mask token is not among the decoder's " << tokens;
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
