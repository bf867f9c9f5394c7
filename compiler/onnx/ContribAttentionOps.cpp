// Imports the attention ops of ONNX Runtime.
#include "compiler/onnx/Heads.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

/// Sets the queries, keys and values of a GroupQueryAttention, which may come side by side.
Status readGroupedHeads(Node &node, Attention &attention) {
  graph::Builder &builder = node.builder;
  INGOT_ASSIGN(int64_t heads, headCount(node, "num_heads"));
  INGOT_ASSIGN(int64_t groups, headCount(node, "kv_num_heads"));
  for (size_t index : {0, 1, 2})
    INGOT_TRY(node.expectRank(index, 3));
  if (node.input(1) && node.input(2)) {
    attention.queries = splitHeads(builder, node.input(0), heads);
    attention.keys = splitHeads(builder, node.input(1), groups);
    attention.values = splitHeads(builder, node.input(2), groups);
    return {};
  }
  Value packed = splitHeads(builder, node.input(0), heads + 2 * groups);
  attention.queries = builder.slice(packed, 1, builder.dim(0), builder.dim(heads));
  attention.keys = builder.slice(packed, 1, builder.dim(heads), builder.dim(groups));
  attention.values = builder.slice(packed, 1, builder.dim(heads + groups), builder.dim(groups));
  return {};
}

Result<Values> groupQueryAttention(Node &node) {
  graph::Builder &builder = node.builder;
  Attention attention = {.ahead = 0, .softcap = node.number("softcap", 0)};
  INGOT_TRY(readGroupedHeads(node, attention));
  if (!node.input(5) || !node.input(6))
    return fail("it lacks seqlens_k or total_sequence_length");
  if (!node.flag("causal", true) || node.flag("qk_output"))
    return fail("only causal attention with no qk_output is supported");
  if (node.text("k_quant_type", "NONE") != "NONE" || node.text("v_quant_type", "NONE") != "NONE" ||
      node.flag("sliding_window_cache"))
    return fail("a quantized cache and sliding_window_cache are not supported");
  // These apply only to inputs that are refused.
  node.ignore({"kv_cache_bit_width", "qk_norm_epsilon"});
  INGOT_ASSIGN(Shape total, node.sizes(6));
  if (total.size() != 1)
    return fail("total_sequence_length must be one number");

  ArrayRef<Dim> shape = shapeOf(attention.queries);
  Value last = builder.reshape(builder.cast(node.input(5), builder.getI64Type()), shape[0]);
  attention.keyLength = builder.add(last, builder.like(last, 1));
  // A first prompt is padded on the right, so it may have fewer keys than rows.
  attention.offset =
      builder.map(Function::Max, {builder.sub(attention.keyLength, builder.index(shape[2])),
                                  builder.like(last, 0)});
  if (bool adjacent = node.flag("rotary_interleaved"); node.flag("do_rotary")) {
    if (!node.input(7) || !node.input(8))
      return fail("do_rotary needs cos_cache and sin_cache");
    for (size_t index : {7, 8, 9})
      INGOT_TRY(node.expectRank(index, 2));
    Value positions =
        node.input(9) ? node.input(9) : positionsFrom(builder, attention.offset, shape[2]);
    if (node.input(9) && !node.import.isDecoder()) {
      // In a first prompt, ONNX Runtime counts on from the first position of the first sequence.
      Value first = builder.gather(builder.reshape(positions, typeOf(positions).getCount()),
                                   builder.index(builder.dim(0)), 0);
      Value isFirstPrompt =
          builder.map(Function::Equal, {builder.index(shape[2]), builder.index(total.front())});
      positions = builder.where(isFirstPrompt, positionsFrom(builder, first, shape[2]), positions);
    }
    Value cos = builder.gather(node.input(7), positions, 0);
    Value sin = builder.gather(node.input(8), positions, 0);
    attention.queries = rotate(builder, attention.queries, cos, sin, adjacent);
    attention.keys = rotate(builder, attention.keys, cos, sin, adjacent);
  }

  for (auto [index, rows] : {std::pair(3, &attention.keys), std::pair(4, &attention.values)}) {
    INGOT_TRY(node.expectRank(index, 4));
    Value past = node.input(index);
    Shape cache(shapeOf(*rows));
    cache[2] = past ? shapeOf(past)[2] : builder.dim(0);
    past = past ? builder.conform(past, cache, "the past")
                : builder.fill(0.0, elementOf(*rows), cache);
    cache[2] = max(cache[2], total.front());
    builder.require(cache[2] - shape[2], "{} new rows do not fit a cache of {}",
                    {shape[2], cache[2]});
    *rows = AppendOp::create(builder, graph::TensorType::get(cache, elementOf(*rows)), past, *rows,
                             attention.offset);
  }

  if (float scale = node.number("scale", 0); scale != 0)
    attention.scale = scale;
  if (int64_t window = node.integer("local_window_size", -1); window > 0)
    attention.behind = window - 1;
  INGOT_TRY(node.expectRank(10, 4));
  if (node.input(10))
    addMask(builder, node.input(10), /*padded=*/true, attention);
  if (bool smooth = node.integer("smooth_softmax", 0) == 1; smooth || node.input(11))
    attention.sinks = node.input(11) ? builder.conform(node.input(11), shape[1], "head_sink")
                                     : builder.fill(0.0, builder.getF32Type(), shape[1]);
  INGOT_ASSIGN(Value result, attend(builder, attention));
  return Values{mergeHeads(builder, result), attention.keys, attention.values};
}

/// Sets the queries, keys and values of a MultiHeadAttention, with their bias.
Status readMultiHeads(Node &node, Attention &attention) {
  graph::Builder &builder = node.builder;
  INGOT_ASSIGN(int64_t heads, headCount(node, "num_heads"));
  INGOT_TRY(node.expectRank(0, {3, 5}));
  INGOT_TRY(node.expectRank(3, 1));
  // Five axes are [B, S, H, parts, D]: Q, K and V in the query, or K and V in the key.
  Values parts;
  for (size_t index = 0; index < 3 && parts.size() < 3; ++index) {
    Value input = node.input(index);
    if (!input)
      return fail("it lacks its key or its value");
    INGOT_TRY(node.expectRank(index, {3, 4, 5}));
    ArrayRef<Dim> shape = shapeOf(input);
    if (shape.size() < 5) {
      parts.push_back(input);
      continue;
    }
    Dim count = builder.dim(3 - std::ssize(parts));
    input = builder.conform(input, {shape[0], shape[1], builder.dim(heads), count, shape[4]},
                            "a packed input");
    for (int64_t part = 0; part < count.getValue(); ++part)
      parts.push_back(builder.reshape(builder.slice(input, 3, builder.dim(part), builder.dim(1)),
                                      {shape[0], shape[1], shape[4] * heads}));
  }

  Dim start = builder.dim(0);
  for (Value &part : parts) {
    // Keys and values that come as heads have their bias already.
    if (rankOf(part) == 4)
      continue;
    if (Value bias = node.input(3)) {
      Dim width = shapeOf(part)[2];
      builder.require(shapeOf(bias)[0] - start - width, "its bias has only {} elements",
                      shapeOf(bias)[0]);
      part = builder.add(part, builder.slice(bias, 0, start, width));
      start = start + width;
    }
    part = splitHeads(builder, part, heads);
  }
  attention.queries = parts[0];
  attention.keys = parts[1];
  attention.values = parts[2];
  return {};
}

Result<Values> multiHeadAttention(Node &node) {
  graph::Builder &builder = node.builder;
  Attention attention;
  INGOT_TRY(readMultiHeads(node, attention));
  INGOT_TRY(prependPast(node, 6, attention));
  if (float scale = node.number("scale", 0); scale != 0)
    attention.scale = scale;
  if (node.flag("unidirectional"))
    attention.ahead = 0;

  Type f32 = builder.getF32Type();
  Value filter = builder.fill(node.number("mask_filter_value", -10000), f32);
  if (Value padding = node.input(4)) {
    INGOT_TRY(node.expectRank(4, {1, 2, 3}));
    Shape shape = attention.scoreShape();
    Dim one = builder.dim(1);
    padding = builder.cast(padding, builder.getI64Type());
    Value visible;
    if (rankOf(padding) == 1) {
      Value lengths = builder.conform(padding, shape[0], "key_padding_mask");
      visible = builder.less(builder.iota(shape[3], 0),
                             builder.reshape(lengths, {shape[0], one, one, one}));
    } else {
      padding =
          builder.unsqueeze(rankOf(padding) == 2 ? builder.unsqueeze(padding, 1) : padding, 1);
      visible = builder.less(builder.like(padding, 0), padding);
    }
    attention.bias = builder.where(visible, builder.fill(0.0, f32), filter);
  }
  if (Value bias = node.input(5))
    attention.bias = attention.bias ? builder.add(attention.bias, builder.cast(bias, f32)) : bias;
  INGOT_ASSIGN(Value result, attend(builder, attention));
  return Values{mergeHeads(builder, result), attention.keys, attention.values};
}

} // namespace

std::vector<OpImporter> contribAttentionOps() {
  return {
      {"com.microsoft.GroupQueryAttention", 1, 12, groupQueryAttention},
      {"com.microsoft.MultiHeadAttention", 1, 8, multiHeadAttention},
  };
}

} // namespace ingot::onnx
