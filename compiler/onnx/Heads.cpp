#include "compiler/onnx/Heads.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {

using llm::MaskKind;

Value splitHeads(graph::Builder &builder, Value rows, int64_t heads) {
  ArrayRef<Dim> shape = shapeOf(rows);
  Value split =
      builder.reshape(rows, {shape[0], shape[1], builder.dim(heads), floorDiv(shape[2], heads)});
  return builder.swapAxes(split, 1, 2);
}

Value mergeHeads(graph::Builder &builder, Value heads) {
  ArrayRef<Dim> shape = shapeOf(heads);
  return builder.reshape(builder.swapAxes(heads, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

Result<int64_t> headCount(Node &node, std::string_view name) {
  int64_t heads = node.integer(name, 0);
  if (heads < 1 || heads > llm::maxWidth)
    return fail("{} is {}, but a positive number of heads is expected", name, heads);
  return heads;
}

Result<Value> headsOf(Node &node, size_t index, std::string_view heads) {
  INGOT_TRY(node.expectRank(index, {3, 4}));
  node.ignore(heads);
  if (rankOf(node.input(index)) == 4)
    return node.input(index);
  INGOT_ASSIGN(int64_t count, headCount(node, heads));
  return splitHeads(node.builder, node.input(index), count);
}

Status prependPast(Node &node, size_t index, Attention &attention) {
  graph::Builder &builder = node.builder;
  Value keys = node.input(index), values = node.input(index + 1);
  if (static_cast<bool>(keys) != static_cast<bool>(values))
    return fail("it needs both past_key and past_value, or neither");
  if (!keys)
    return {};
  INGOT_TRY(node.expectRank(index, 4));
  INGOT_TRY(node.expectRank(index + 1, 4));
  attention.offset = builder.index(shapeOf(keys)[2]);
  attention.keys = builder.concat({keys, attention.keys}, 2);
  attention.values = builder.concat({values, attention.values}, 2);
  return {};
}

void addMask(graph::Builder &builder, Value mask, bool padded, Attention &attention) {
  bool isBoolean = elementOf(mask).isInteger(1);
  if (!isBoolean && !elementOf(mask).isFloat())
    mask = builder.cast(mask, builder.getF32Type());
  if (padded && rankOf(mask) > 0) {
    Shape rest(shapeOf(mask));
    Dim keys = shapeOf(attention.keys)[2];
    builder.require(keys - rest.back(), "attn_mask covers {} keys, but there are {}",
                    {rest.back(), keys});
    rest.back() = keys - rest.back();
    Value hidden = builder.fill(isBoolean ? 0 : -INFINITY, elementOf(mask), rest);
    mask = builder.concat({mask, hidden}, rankOf(mask) - 1);
  }
  (isBoolean ? attention.visible : attention.bias) = mask;
}

Result<Value> attend(graph::Builder &builder, Attention &attention) {
  Shape scores = attention.scoreShape(), shape(shapeOf(attention.queries));
  Dim groups = shapeOf(attention.keys)[1];
  builder.require(min(groups - 1, equal(floorDiv(shape[1], groups) * groups, shape[1])),
                  "{} query heads are no multiple of {} KV heads", {shape[1], groups});
  if (!attention.scale && shape[3].asConstant()) {
    attention.scale = 1 / std::sqrt(static_cast<float>(shape[3].getValue()));
  } else if (!attention.scale) {
    Value size = builder.fill(shape[3], elementOf(attention.queries));
    attention.queries = builder.div(attention.queries, builder.map(Function::Sqrt, size));
    attention.scale = 1;
  }
  if (!std::isfinite(*attention.scale) || !std::isfinite(attention.softcap) ||
      attention.softcap < 0)
    return fail("the scale is {} and the softcap {}", *attention.scale, attention.softcap);

  Type element = elementOf(attention.queries);
  attention.keys = builder.conform(attention.keys, {shape[0], groups, scores[3], shape[3]}, "K");
  shape[3] = shapeOf(attention.values)[3];
  attention.values = builder.conform(builder.cast(attention.values, element),
                                     {shape[0], groups, scores[3], shape[3]}, "V");
  for (Value *perSequence : {&attention.offset, &attention.keyLength})
    if (*perSequence)
      *perSequence = builder.broadcast(*perSequence, shape[0]);
  for (Value *perScore : {&attention.visible, &attention.bias})
    if (*perScore)
      *perScore = builder.broadcast(*perScore, scores);

  SmallVector<llm::MaskAttr> terms;
  auto term = [&](MaskKind kind, int64_t size = 0) {
    terms.push_back(builder.getAttr<llm::MaskAttr>(kind, std::min(size, llm::maxPosition)));
  };
  if (attention.ahead)
    term(attention.ahead == 0 ? MaskKind::Causal : MaskKind::Ahead, *attention.ahead);
  if (attention.behind)
    term(MaskKind::Window, std::min(*attention.behind, llm::maxPosition) + 1);
  if (attention.visible)
    term(MaskKind::Tensor);
  if (terms.empty())
    term(MaskKind::Full);
  return AttentionOp::create(
      builder, graph::TensorType::get(shape, element), attention.queries, attention.keys,
      attention.values, attention.offset, attention.keyLength, attention.visible, attention.bias,
      attention.sinks, terms.size() == 1 ? terms.front() : llm::MaskAttr::allOf(terms),
      builder.getAttr<llm::ScoreAttr>(*attention.scale, attention.softcap), /*bare=*/false,
      /*score_range=*/nullptr);
}

Value rotate(graph::Builder &builder, Value heads, Value cos, Value sin, bool adjacent) {
  ArrayRef<Dim> shape = shapeOf(heads);
  Dim pairs = shapeOf(cos).back();
  builder.require(shape[3] - pairs * 2, "it turns {} elements of a head of {}",
                  {pairs * 2, shape[3]});
  auto table = [&](Value values) {
    return builder.broadcast(builder.cast(values, elementOf(heads)), {shape[0], shape[2], pairs});
  };
  cos = table(cos);
  return RopeOp::create(builder, heads.getType(), heads, cos, table(sin), adjacent);
}

Value positionsFrom(graph::Builder &builder, Value first, Dim tokens) {
  first = builder.reshape(builder.cast(first, builder.getI64Type()),
                          {typeOf(first).getCount(), builder.dim(1)});
  return builder.add(first, builder.iota({builder.dim(1), tokens}, 1));
}

} // namespace ingot::onnx
