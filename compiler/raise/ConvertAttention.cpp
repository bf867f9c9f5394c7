// The part of RowConversion that turns an attention over past and new keys into one over a cache.
#include "compiler/raise/RowConversion.h"

#include "dialects/llm/Mask.h"

#include <cmath>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

/// Looks through reshapes that only state a tensor's sizes anew.
Value withoutRestating(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>()) {
    auto mayAgree = [](Dim left, Dim right) {
      return left == right || !left.asConstant() || !right.asConstant();
    };
    if (!llvm::all_of_zip(shapeOf(reshape.getInput()), shapeOf(reshape), mayAgree) ||
        shapeOf(reshape.getInput())[2] != shapeOf(reshape)[2])
      break;
    tensor = reshape.getInput();
  }
  return tensor;
}

/// Whether the graph returns `present` as the next value of the input called `past`.
bool feedsBack(func::FuncOp graph, Value present, StringRef past) {
  auto feeds = [&](OpOperand &result) {
    if (rankOf(result.get()) != 4 || withoutRestating(result.get()) != present)
      return false;
    // Only the usual names say which input an output is for.
    auto name = graph.getResultAttrOfType<StringAttr>(result.getOperandNumber(), nameAttribute);
    StringRef output = name ? name.getValue() : "", input = past;
    return !output.consume_front("present.") || !input.consume_front("past_key_values.") ||
           output == input;
  };
  return llvm::any_of(graph.front().getTerminator()->getOpOperands(), feeds);
}

llm::MaskAttr withSpans(llm::MaskAttr mask) {
  if (mask.getKind() == llm::MaskKind::Causal)
    return llm::MaskAttr::anyOf(
        {mask, llm::MaskAttr::get(mask.getContext(), llm::MaskKind::Spans)});
  if (mask.getKind() != llm::MaskKind::And)
    return mask;
  return llm::MaskAttr::allOf(llvm::map_to_vector(mask.getOperands(), withSpans));
}

} // namespace

/// This step's part of the keys or values `all`.
Result<Value> RowConversion::newHeads(AttentionOp op, Value all) {
  all = withoutRestating(all);
  Value past, added;
  if (auto append = all.getDefiningOp<AppendOp>();
      append && step.startsWith(append.getOffset(), step.past)) {
    past = append.getPast();
    added = append.getRows();
  } else if (auto concat = all.getDefiningOp<ConcatOp>();
             concat && concat.getAxis() == 2 && concat.getInputs().size() == 2) {
    past = concat.getInputs().front();
    added = concat.getInputs().back();
  }
  auto input = past ? dyn_cast<BlockArgument>(withoutRestating(past)) : nullptr;
  if (!input || !isPastInput(inputName(input)) ||
      !step.elements.prover.provesEqual(shapeOf(all)[2], step.total))
    return cannotConvert(op, "its keys and values are not a past input followed by this step's");
  if (!feedsBack(op->getParentOfType<func::FuncOp>(), all, inputName(input)))
    return cannotConvert(op, fmt::format("no output returns '{}' with this step's tokens added",
                                         inputName(input).str()));
  return heads(added);
}

Result<Value> RowConversion::cache(AttentionOp op) {
  std::pair<Value, Value> key = {op.getKeys(), op.getValues()};
  if (Value shared = caches.lookup(key))
    return shared;
  INGOT_ASSIGN(Value keys, newHeads(op, op.getKeys()));
  INGOT_ASSIGN(Value values, newHeads(op, op.getValues()));
  ArrayRef<int64_t> shape = cast<ShapedType>(keys.getType()).getShape();
  if (keys.getType() != values.getType())
    return cannotConvert(op, "its keys and its values differ in their head size");

  auto type = llm::CacheType::get(builder.getContext(), llm::CacheFormat::F16,
                                  llm::CacheFormat::F16, shape[1], shape[2]);
  Value empty = llm::CacheOp::create(builder, type, llm::PlacementAttr(), /*name=*/nullptr);
  return caches[key] = llm::AppendOp::create(builder, empty, keys, values, builder.batch);
}

/// Null if the attention has none.
Result<Value> RowConversion::sinks(AttentionOp op) {
  if (!op.getSinks())
    return Value();
  std::vector<float> values;
  for (int64_t head : llvm::seq(shapeOf(op)[1].getValue())) {
    values.push_back(float(evaluate(step.elements.at(op.getSinks(), step.elements.dim(head)), {})));
    if (std::isnan(values.back()))
      return cannotConvert(op, "its sinks are not constants");
  }
  int64_t count = std::ssize(values);
  return builder.table({count}, std::move(values));
}

Result<Value> RowConversion::attention(AttentionOp op) {
  INGOT_ASSIGN(Value queries, heads(op.getQueries()));
  INGOT_ASSIGN(Value appended, cache(op));
  INGOT_ASSIGN(Value sinkLogits, sinks(op));
  std::tuple<llm::MaskAttr, Value, Value, Value, Value, unsigned> key = {
      op.getMask(), op.getOffset(),  op.getKeyLength(),
      op.getBias(), op.getVisible(), sinkLogits != nullptr};
  if (!masks.contains(key)) {
    INGOT_ASSIGN(masks[key], convertMask(step, builder, op));
  }
  auto [mask, visible, bias] = masks[key];
  if (prefixLm && (visible || bias))
    return fail("--prefix-lm: the mask of {} is a table, to which spans cannot be added",
                describe(op.getLoc()));
  return llm::AttentionOp::create(builder, queries, appended, builder.batch, visible, bias,
                                  sinkLogits, llm::QueryPositions::AfterCache,
                                  prefixLm ? withSpans(mask) : mask, op.getScore());
}

} // namespace ingot::raise
