#include "compiler/models/LayerBuilder.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace ingot {

Scalar activate(Scalar x, Activation activation) {
  switch (activation) {
  case Activation::SiLU:
    return x / ((-x).exp() + 1);
  case Activation::TanhGELU: {
    Scalar cubic = x * x * x * 0.044715 + x;
    Scalar step = (cubic * std::sqrt(2 / std::numbers::pi)).tanh() + 1;
    return x * step * 0.5;
  }
  }
  llvm_unreachable("unknown activation");
}

LayerBuilder::LayerBuilder(ModelBuilder &model, int64_t index)
    : model(model), builder(model.builder), index(index), name("blk." + std::to_string(index)),
      settings(model.hyperparameters().layers[index]), location(model.at(name)) {}

Value LayerBuilder::add(Value left, Value right) { return model.add(location, left, right); }

Value LayerBuilder::rmsNorm(Value x, std::string_view tensor) {
  return model.rmsNorm(x, fullName(tensor));
}

Value LayerBuilder::rmsNormWithoutWeight(Value x) {
  return llm::RmsNormOp::create(builder, location, x, Value(),
                                builder.getF32FloatAttr(hyperparameters().normEpsilon));
}

Value LayerBuilder::layerNorm(Value x, std::string_view tensor) {
  return model.layerNorm(x, fullName(tensor));
}

Value LayerBuilder::linear(Value x, std::string_view tensor, int64_t outputs) {
  return model.linear(x, fullName(tensor), outputs);
}

Value LayerBuilder::reshape(Value x, ArrayRef<int64_t> rowShape) {
  return model.reshape(x, rowShape);
}

Value LayerBuilder::projectHeads(Value x, std::string_view tensor, int64_t heads) {
  return reshape(linear(x, tensor, heads * settings.headSize), {heads, settings.headSize});
}

Value LayerBuilder::projectQueries(Value x, std::string_view tensor) {
  return projectHeads(x, tensor, settings.heads);
}

Value LayerBuilder::projectKV(Value x, std::string_view tensor) {
  return projectHeads(x, tensor, settings.kvHeads);
}

Value LayerBuilder::projectOutput(Value heads, std::string_view tensor) {
  Value merged = reshape(heads, llm::rowWidth(heads.getType()));
  return model.linear(merged, fullName(tensor), hyperparameters().embeddingLength);
}

DenseF32ArrayAttr LayerBuilder::ropeDivisors() {
  if (model.hasFailed())
    return {};
  std::vector<float> divisors = settings.rope.divisors();
  const std::string tensor = "rope_freqs.weight";
  if (settings.rope.takesStoredDivisors && model.has(tensor)) {
    const Tensor *stored = model.take(tensor, settings.rope.dimensions / 2);
    if (!stored)
      return {};
    divisors.resize(stored->columns(), 1);
    std::ranges::transform(divisors, stored->decodeRow(0), divisors.begin(), std::multiplies());
  }
  return divisors.empty() ? nullptr : builder.getDenseF32ArrayAttr(divisors);
}

Value LayerBuilder::rope(Value heads, llm::RopePairs pairs) {
  const RopeSettings &rope = settings.rope;
  return llm::RopeOp::create(builder, location, heads, model.batch, pairs, rope.dimensions,
                             APFloat(float(rope.base)), APFloat(float(rope.linearFactor)),
                             ropeDivisors(), APFloat(float(rope.amplitude)));
}

Value LayerBuilder::appendKV(Value keys, Value values) {
  auto type = llm::CacheType::get(builder.getContext(), llm::CacheFormat::F16,
                                  llm::CacheFormat::F16, settings.kvHeads, settings.headSize);
  Value cache =
      llm::CacheOp::create(builder, location, type, llm::PlacementAttr(), model.nameOfCache(name));
  return llm::AppendOp::create(builder, location, cache, keys, values, model.batch);
}

llm::MaskAttr LayerBuilder::mask(bool spans) {
  using llm::MaskAttr;
  using llm::MaskKind;
  MLIRContext *context = builder.getContext();
  MaskAttr mask = MaskAttr::get(context, settings.seesAhead ? MaskKind::Full : MaskKind::Causal);
  if (spans)
    mask = MaskAttr::anyOf({mask, MaskAttr::get(context, MaskKind::Spans)});
  if (!settings.window)
    return mask;
  int64_t window = std::min(*settings.window, llm::maxPosition);
  return MaskAttr::allOf({MaskAttr::get(context, MaskKind::Window, window), mask});
}

Value LayerBuilder::attention(Value queries, Value cache, AttentionOptions options) {
  double usualScale = options.defaultScale.value_or(1 / std::sqrt(settings.headSize));
  auto score =
      llm::ScoreAttr::get(builder.getContext(), hyperparameters().scoreScale.value_or(usualScale),
                          hyperparameters().scoreSoftCap.value_or(0));
  return llm::AttentionOp::create(builder, location, queries, cache, model.batch, /*visible=*/{},
                                  /*bias=*/{}, /*sinks=*/{}, llm::QueryPositions::AfterCache,
                                  mask(options.spans || model.options.prefixLm), score);
}

Value LayerBuilder::feedForward(Value x, std::string_view prefix, Activation activation) {
  Value ups = model.linear(x, fullName(prefix) + "_up", settings.feedForwardLength);
  Value activated = map([&](Scalar up) { return activate(up, activation); }, ups);
  return model.linear(activated, fullName(prefix) + "_down", hyperparameters().embeddingLength);
}

Value LayerBuilder::gatedFeedForward(Value x, std::string_view prefix, Activation activation) {
  Value gates = model.linear(x, fullName(prefix) + "_gate", settings.feedForwardLength);
  Value ups = model.linear(x, fullName(prefix) + "_up", settings.feedForwardLength);
  auto gating = [&](Scalar gate, Scalar up) { return activate(gate, activation) * up; };
  Value gated = map(gating, gates, ups);
  return model.linear(gated, fullName(prefix) + "_down", hyperparameters().embeddingLength);
}

} // namespace ingot
