// The text models of Qwen3.5 and later, in which most layers have a gated delta net for attention.
#include "compiler/models/Qwen35.h"

#include "compiler/models/Architecture.h"

using mlir::Value;

namespace ingot {

static Scalar sigmoid(Scalar x) { return x.constant(1) / ((-x).exp() + 1); }

/// log(1 + exp(x)), in a form that cannot overflow.
static Scalar softplus(Scalar x) {
  Scalar tail = (-x.apply<mlir::math::AbsFOp>()).exp().apply<mlir::math::Log1pOp>();
  return x.apply<mlir::arith::MaxNumFOp>(x.constant(0)) + tail;
}

static Value buildDeltaNet(LayerBuilder &b, Value h) {
  const auto &own = b.hyperparameters().own<Qwen35Settings>();
  int64_t heads = own.valueHeads, size = own.headSize, channels = own.inputHeads() * size;
  Value taps = b.model.weight(b.fullName("ssm_conv1d.weight"), {channels, own.taps});
  Value stepBias = b.model.weight(b.fullName("ssm_dt.bias"), heads);
  Value logDecay = b.model.weight(b.fullName("ssm_a"), heads);

  Value inputs = b.reshape(b.linear(h, "attn_qkv", channels), {own.inputHeads(), size});
  Value gate = b.reshape(b.linear(h, "attn_gate", heads * size), {heads, size});
  Value rate = b.map(sigmoid, b.linear(h, "ssm_beta", heads));
  auto decayOf = [](Scalar step, Scalar bias, Scalar a) {
    return (a * softplus(step + bias)).exp();
  };
  Value decay = b.map(decayOf, b.linear(h, "ssm_alpha", heads), stepBias, logDecay);

  Value recalled =
      llm::DeltaNetOp::create(b.builder, b.location, gate.getType(), inputs, taps, decay, rate,
                              b.model.batch, own.grouped, /*placement=*/nullptr);
  auto gating = [](Scalar x, Scalar z) { return x * activate(z, Activation::SiLU); };
  return b.projectOutput(b.map(gating, b.rmsNorm(recalled, "ssm_norm"), gate), "ssm_out");
}

static Value buildAttention(LayerBuilder &b, Value h) {
  // Each head's rows of `attn_q` are its query, and then a gate for its result.
  int64_t heads = b.settings.heads, size = b.settings.headSize;
  Value both = b.linear(h, "attn_q", 2 * heads * size);
  auto half = [&](int64_t offset) -> Value {
    return llm::SliceOp::create(b.builder, b.location,
                                llm::withRowShape(h.getType(), {heads, size}), both, offset,
                                2 * size);
  };
  Value q = b.rope(b.rmsNorm(half(0), "attn_q_norm"), llm::RopePairs::Halves);
  Value context = b.attention(q, qwen3Cache(b, h));
  auto gating = [](Scalar x, Scalar gate) { return x * sigmoid(gate); };
  return b.projectOutput(b.map(gating, context, half(size)), "attn_output");
}

static Value buildFeedForward(LayerBuilder &b, Value x) {
  const auto &experts = b.hyperparameters().own<Qwen35Settings>().experts;
  if (experts)
    checkpointBeforeRouter(b, x);
  Value h = b.rmsNorm(x, "post_attention_norm");
  return experts ? mixExperts(b, h, h, *experts, Activation::SiLU)
                 : b.gatedFeedForward(h, "ffn", Activation::SiLU);
}

static Value qwen35Layer(LayerBuilder &b, Value x) {
  Value h = b.rmsNorm(x, "attn_norm");
  x = b.add(x, b.settings.isRecurrent ? buildDeltaNet(b, h) : buildAttention(b, h));
  return b.add(x, buildFeedForward(b, x));
}

static Value qwen35Model(ModelBuilder &b) { return b.logits(b.layers(b.embedding(), qwen35Layer)); }

/// It reads a token with the final row of the one before, and gives the next token and its row.
static void qwen35DraftLayer(DraftBuilder &b) {
  int64_t width = b.own.hyperparameters().embeddingLength;
  b.requireWidth(width);
  auto join = [&](Value previous) {
    return b.own.linearOfJoined(
        {b.own.rmsNorm(b.embedding(), "nextn.enorm"), b.own.rmsNorm(previous, "nextn.hnorm")},
        "nextn.eh_proj", width);
  };
  b.follower([&] {
    Value rows = b.finalRows();
    LayerBuilder layer(b.own, 0);
    Value cache = qwen3Cache(layer, layer.rmsNorm(join(b.recall(rows)), "attn_norm"));
    b.remember(rows);
    return llvm::SmallVector{cache};
  });
  b.drafter(llm::DraftKind::Layers, [&] {
    Value x = b.own.layers(join(b.recall()), qwen35Layer);
    x = (b.own.has("output_norm.weight") ? b.own : b.target).rmsNorm(x, "output_norm");
    Value logits = b.head(x, b.own.options.draftVocabulary);
    b.remember(x);
    return logits;
  });
}

Architecture qwen35() { return {qwen35Conventions(), qwen35Model, qwen35DraftLayer}; }
Architecture qwen35Moe() { return {qwen35MoeConventions(), qwen35Model, qwen35DraftLayer}; }

} // namespace ingot
