#include "compiler/models/DraftBuilder.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot {

DraftBuilder::DraftBuilder(ModelBuilder &target, const ModelDescription &drafter,
                           const ModelOptions &options)
    : target(target), own(*target.builder.getContext(), drafter, options),
      decoder(cast<func::FuncOp>(target.batch.getParentRegion()->getParentOp())),
      module(decoder->getParentOfType<ModuleOp>()) {
  own.draftedTokens = target.vocabularySize();
}

Status DraftBuilder::build(ModelBuilder &target, const ModelDescription &drafter,
                           function_ref<void(DraftBuilder &)> buildDrafter) {
  ModelOptions options = {.contextLength =
                              llm::contextLength(target.batch.getParentRegion()->getParentOp()),
                          .draftVocabulary = target.options.draftVocabulary};
  INGOT_TRY(ModelBuilder::checkSizes(drafter, options));
  DraftBuilder b(target, drafter, options);
  buildDrafter(b);
  if (target.error)
    b.own.refuse(target.error->message);
  return b.own.finish(b.module);
}

void DraftBuilder::function(StringRef name, function_ref<SmallVector<Value>()> body) {
  if (own.hasFailed())
    return;
  target.enter(own.startFunction(module, name));
  own.endFunction(body());
}

void DraftBuilder::follower(function_ref<SmallVector<Value>()> body) {
  function(llm::followerName, body);
}

void DraftBuilder::drafter(llm::DraftKind kind, function_ref<Value()> body, int64_t mostTokens,
                           int64_t maskToken) {
  if (maskToken >= target.vocabularySize())
    return own.refuse(fmt::format("its mask token is {}, and the model has {} tokens", maskToken,
                                  target.vocabularySize()));
  mostTokens = std::min<int64_t>(mostTokens, dev::mostRoundRows - 1);
  module->setAttr(llm::draftAttribute,
                  own.builder.getAttr<llm::DraftAttr>(kind, mostTokens, maskToken));
  function(llm::drafterName, [&] { return SmallVector{body()}; });
}

void DraftBuilder::wholeModel(Value (*buildLogits)(ModelBuilder &)) {
  follower([&] {
    // Nothing reads these, so they are never computed.
    buildLogits(own);
    return SmallVector{own.streams.back()};
  });
  drafter(llm::DraftKind::Model, [&] { return buildLogits(own); });
}

Value DraftBuilder::tap(int64_t layer) {
  Value rows = target.streams[layer];
  int64_t index = llvm::find(tappedLayers, layer) - tappedLayers.begin();
  if (index == std::ssize(tappedLayers)) {
    tappedLayers.push_back(layer);
    OpBuilder atEnd(decoder.front().getTerminator());
    llm::TapOp::create(atEnd, rows.getLoc(), rows, index);
  }
  return llm::TappedOp::create(own.builder, rows.getLoc(), rows.getType(), index);
}

Value DraftBuilder::finalRows() {
  return target.rmsNorm(tap(std::ssize(target.hyperparameters().layers)), "output_norm");
}

Value DraftBuilder::targetCache(bool windowed) {
  llm::CacheOp cache;
  for (auto attention : decoder.getOps<llm::AttentionOp>())
    if (attention.getMask().contains(llm::MaskKind::Window) == windowed)
      cache = llm::findCache(attention.getCache());
  if (!cache)
    return {};
  cache.setName(windowed ? "windowed" : "global");
  return own.builder.clone(*cache)->getResult(0);
}

Value DraftBuilder::recall(Value rows) {
  return llm::RecallOp::create(own.builder, own.at("recall"), target.streams.back().getType(),
                               own.batch, rows);
}

void DraftBuilder::remember(Value rows, bool again) {
  llm::RememberOp::create(own.builder, own.at("remember"), rows, own.batch, again);
}

Value DraftBuilder::embedding() {
  return (own.has("token_embd.weight") ? own : target).embedding();
}

Value DraftBuilder::head(Value normed, std::optional<int64_t> mostTokens) {
  return (own.has("output.weight") ? own : target).head(own.outputRows(normed), mostTokens);
}

void DraftBuilder::requireWidth(int64_t width) {
  if (int64_t found = target.hyperparameters().embeddingLength; found != width)
    own.refuse(fmt::format("it drafts for a model of width {}, and {} has {}", width,
                           target.model.path.string(), found));
}

} // namespace ingot
