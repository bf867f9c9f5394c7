// The text model of Gemma 4.
#include "compiler/models/Gemma4.h"

#include "compiler/models/Gemma.h"

#include <cmath>
#include <numbers>

using mlir::Value;

namespace ingot {
namespace {

Value buildCache(LayerBuilder &b, Value h) {
  Value k = b.projectKV(h, "attn_k");
  Value v = b.rmsNormWithoutWeight(b.has("attn_v") ? b.projectKV(h, "attn_v") : k);
  return b.appendKV(b.rope(b.rmsNorm(k, "attn_k_norm"), llm::RopePairs::Halves), v);
}

Value buildAttention(LayerBuilder &b, Value h, Gemma4Carried &carried) {
  const auto &own = b.hyperparameters().own<Gemma4Settings>();
  Value q = b.rope(b.rmsNorm(b.projectQueries(h, "attn_q"), "attn_q_norm"), llm::RopePairs::Halves);
  Value &cache = b.settings.window ? carried.windowedCache : carried.globalCache;
  if (b.index < own.firstSharingLayer)
    cache = buildCache(b, h);
  Value context =
      b.attention(q, cache, {.spans = own.hasSpans && b.settings.window, .defaultScale = 1});
  return b.projectOutput(context, "attn_output");
}

/// The experts work beside the usual feed-forward network.
Value gemma4FeedForward(LayerBuilder &b, Value x) {
  const auto &experts = b.hyperparameters().own<Gemma4Settings>().experts;
  if (!experts || !b.has("ffn_gate_inp"))
    return gemmaFeedForward(b, x);
  checkpointBeforeRouter(b, x);
  Value dense = b.rmsNorm(gemmaFeedForward(b, x), "post_ffw_norm_1");

  int64_t width = b.hyperparameters().embeddingLength;
  Value gain = b.model.weight(b.fullName("ffn_gate_inp.scale"), width);
  auto scaling = [&](Scalar normed, Scalar scale) {
    return normed * scale * (1 / std::sqrt(width));
  };
  Value routerInput = b.map(scaling, b.rmsNormWithoutWeight(x), gain);
  Value mixed =
      mixExperts(b, b.rmsNorm(x, "pre_ffw_norm_2"), routerInput, *experts, Activation::TanhGELU);
  return b.add(dense, b.rmsNorm(mixed, "post_ffw_norm_2"));
}

Value buildLayerInputs(ModelBuilder &b, Value embedded) {
  const Hyperparameters &model = b.hyperparameters();
  int64_t layers = std::ssize(model.layers), length = model.own<Gemma4Settings>().layerInputLength;
  Value projected = b.scale(b.linear(embedded, "per_layer_model_proj", layers * length),
                            1 / std::sqrt(model.embeddingLength));
  projected = b.rmsNorm(b.reshape(projected, {layers, length}), "per_layer_proj_norm");
  Value looked = b.reshape(b.embedding("per_layer_token_embd", layers * length), {layers, length});
  auto mix = [&](Scalar fromStream, Scalar fromTable) {
    return (fromStream + fromTable * std::sqrt(length)) * (1 / std::numbers::sqrt2);
  };
  return elementwise(b.builder, looked.getLoc(), mix, projected, looked);
}

Value mixInLayerInput(LayerBuilder &b, Value x, Value layerInputs) {
  int64_t length = b.hyperparameters().own<Gemma4Settings>().layerInputLength;
  Value input = llm::SliceOp::create(b.builder, b.location, llm::withRowShape(x.getType(), length),
                                     layerInputs, /*offset=*/b.index * length, /*stride=*/0);
  auto gating = [](Scalar gate, Scalar up) { return activate(gate, Activation::TanhGELU) * up; };
  Value gated = b.map(gating, b.linear(x, "inp_gate", length), input);
  return b.rmsNorm(b.linear(gated, "proj", b.hyperparameters().embeddingLength), "post_norm");
}

Value gemma4Model(ModelBuilder &b) {
  Value x = gemmaEmbedding(b);
  Gemma4Carried carried;
  if (b.hyperparameters().own<Gemma4Settings>().layerInputLength > 0)
    carried.layerInputs = buildLayerInputs(b, x);
  auto layer = [&](LayerBuilder &inside, Value input) {
    return gemma4Layer(inside, input, carried);
  };
  return b.logits(b.layers(x, layer));
}

} // namespace

Value gemma4Layer(LayerBuilder &b, Value x, Gemma4Carried &carried) {
  Value attended = buildAttention(b, b.rmsNorm(x, "attn_norm"), carried);
  x = b.add(x, b.rmsNorm(attended, "post_attention_norm"));
  x = b.add(x, b.rmsNorm(gemma4FeedForward(b, x), "post_ffw_norm"));
  if (carried.layerInputs)
    x = b.add(x, mixInLayerInput(b, x, carried.layerInputs));
  if (!b.has("layer_output_scale"))
    return x;
  Value scale =
      b.model.weight(b.fullName("layer_output_scale.weight"), b.hyperparameters().embeddingLength);
  return b.map(std::multiplies(), x, scale);
}

Architecture gemma4() { return {gemma4Conventions(), gemma4Model}; }

} // namespace ingot
