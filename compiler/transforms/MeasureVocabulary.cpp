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
  }
};

} // namespace
} // namespace ingot::llm
