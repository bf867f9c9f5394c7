// Gemma 4's assistant: a few narrow layers that have only queries, and read the model's own caches.
#include "compiler/models/Gemma.h"
#include "compiler/models/Gemma4.h"

using mlir::Value;

namespace ingot {

static void buildAssistant(DraftBuilder &b) {
  const Hyperparameters &model = b.own.hyperparameters();
  int64_t width = b.target.hyperparameters().embeddingLength;
  if (b.target.hyperparameters().ownSettings.type() != typeid(Gemma4Settings))
    b.own.refuse("it drafts only for Gemma 4");
  if (std::optional<int64_t> wanted = model.own<Gemma4Settings>().assistedLength)
    b.requireWidth(*wanted);

  b.follower([&] {
    b.remember(b.finalRows());
    return llvm::SmallVector<Value>();
  });
  b.drafter(llm::DraftKind::Assistant, [&] {
    Value x = b.own.linearOfJoined({gemmaEmbedding(b.target), b.recall()}, "nextn.pre_projection",
                                   model.embeddingLength);
    Gemma4Carried carried;
    x = b.own.layers(x, [&](LayerBuilder &layer, Value input) {
      bool isWindowed = layer.settings.window.has_value();
      Value &cache = isWindowed ? carried.windowedCache : carried.globalCache;
      if (!cache)
        cache = b.targetCache(isWindowed);
      if (cache)
        return gemma4Layer(layer, input, carried);
      b.own.refuse(fmt::format("it reads a {} cache, and the model has none",
                               isWindowed ? "windowed" : "global"));
      return input;
    });
    x = b.own.rmsNorm(x, "output_norm");
    Value logits = b.own.head(b.own.outputRows(x));
    b.remember(b.own.linear(x, "nextn.post_projection", width), /*again=*/true);
    return logits;
  });
}

Architecture gemma4Assistant() { return {gemma4AssistantConventions(), nullptr, buildAssistant}; }

} // namespace ingot
