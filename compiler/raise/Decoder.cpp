#include "compiler/raise/Decoder.h"

#include "compiler/description/Quantize.h"
#include "compiler/raise/Raising.h"

using namespace mlir;

namespace ingot::raise {
namespace {

/// `decoder` has the embedding of the tokens already.
Result<Value> findLogits(func::FuncOp graph, func::FuncOp decoder) {
  SmallVector<Value> unnamed;
  for (auto [index, result] : llvm::enumerate(graph.front().getTerminator()->getOperands())) {
    auto name = graph.getResultAttrOfType<StringAttr>(index, graph::nameAttribute);
    if (name && name == "logits")
      return result;
    if (graph::rankOf(result) == 3)
      unnamed.push_back(result);
  }
  if (unnamed.size() != 1)
    return fail("a decoder needs an output called 'logits', or a single one with three axes");
  // An embedding model may have a cache too, and returns hidden states.
  std::optional<int64_t> width = graph::shapeOf(unnamed.front()).back().asConstant();
  for (llm::EmbeddingOp embedding : decoder.getOps<llm::EmbeddingOp>())
    if (int64_t tokens = embedding.getTable().getType().getShape()[0]; width && *width < tokens)
      return fail("a decoder needs an output called 'logits'; its output with three axes has {} "
                  "columns, which are too few for {} tokens. Export an embedding model without a "
                  "cache",
                  *width, tokens);
  return unnamed.front();
}

/// The operand that has a row for each token, or null if there is not just one.
Value onlyRows(Operation *op) {
  SetVector<Value> tensors;
  for (Value operand : op->getOperands())
    if (isa<RankedTensorType>(operand.getType()))
      tensors.insert(operand);
  return tensors.size() == 1 ? tensors.front() : nullptr;
}

/// Computes the logits for the wanted rows alone, from as early an op as possible.
void selectOutputRows(DecoderBuilder &builder, func::ReturnOp end) {
  Value rows = end.getOperand(0);
  Operation *user = end;
  auto isOnlyFor = [&](Operation *other) { return other == user; };
  auto marker = llm::OutputsAttr::get(builder.getContext());
  auto marked = [&](Value value) {
    return cast<RankedTensorType>(value.getType()).cloneWithEncoding(marker);
  };
  while (true) {
    Operation *op = rows.getDefiningOp();
    if (!isa<llm::ElementwiseOp, llm::LinearOp, llm::RmsNormOp, llm::LayerNormOp>(op) ||
        !onlyRows(op) || !llvm::all_of(op->getUsers(), isOnlyFor))
      break;
    rows.setType(marked(rows));
    user = op;
    rows = onlyRows(op);
  }
  builder.setInsertionPoint(user);
  user->replaceUsesOfWith(rows,
                          llm::OutputRowsOp::create(builder, marked(rows), rows, builder.batch));
}

/// What the layer of this attention reads, before its first norm; or null.
Value layerInput(llm::AttentionOp attention) {
  Value rows = attention.getQueries();
  while (rows && !rows.getDefiningOp<llm::LinearOp>())
    rows = onlyRows(rows.getDefiningOp());
  rows = rows ? onlyRows(rows.getDefiningOp()) : nullptr;
  if (rows && isa<llm::RmsNormOp, llm::LayerNormOp>(rows.getDefiningOp()))
    return onlyRows(rows.getDefiningOp());
  return nullptr;
}

/// Names the values between layers, by which a self-test tells where a fault begins.
void addCheckpoints(DecoderBuilder &builder, func::FuncOp decoder) {
  SmallVector<Value> between;
  for (llm::AttentionOp attention : decoder.getOps<llm::AttentionOp>())
    between.push_back(layerInput(attention));
  between.push_back((*decoder.getOps<llm::OutputRowsOp>().begin()).getInput());
  for (auto [index, rows] : llvm::enumerate(between)) {
    if (!rows)
      continue;
    builder.setInsertionPointAfterValue(rows);
    llm::CheckpointOp::create(builder, rows.getLoc(), rows,
                              index == 0 ? "token_embd" : fmt::format("blk.{}", index - 1));
  }
}

Result<Weights> collectWeights(DecoderBuilder &builder, func::FuncOp decoder,
                               std::optional<WeightType> quantized) {
  if (quantized)
    INGOT_TRY(quantize(builder.matrices, *quantized));
  builder.matrices.merge(builder.tables);
  Weights used;
  for (llm::WeightOp weight : decoder.getOps<llm::WeightOp>()) {
    std::string name = weight.getName().str();
    const Tensor &tensor = used[name] = builder.matrices.at(name);
    weight.getResult().setType(
        llm::StoredType::get(builder.getContext(), tensor.type, tensor.shape));
  }
  return used;
}

} // namespace

Result<Decoder> convertDecoder(const graph::GraphModel &model, const DecoderOptions &options) {
  func::FuncOp graph = graph::findGraph(model.module.get());
  MLIRContext *context = graph.getContext();
  Decoder result = {.module = ModuleOp::create(graph.getLoc())};
  auto outside = OpBuilder::atBlockEnd(result.module->getBody());
  llm::LlmDialect::ContextLengthAttrHelper(context).setAttr(
      *result.module, outside.getI64IntegerAttr(options.contextLength));
  Type batch = llm::BatchType::get(context);
  auto decoder = func::FuncOp::create(outside, graph.getLoc(), llm::decoderName,
                                      outside.getFunctionType(batch, {}));
  decoder.addEntryBlock();

  GraphFacts facts(graph, model.constants);
  DecoderStep step(facts, options.contextLength);
  DecoderBuilder builder(decoder);
  RowConversion conversion(model, step, builder, options);
  // Layer by layer, so that no demand reaches back further than one.
  for (graph::AttentionOp attention : graph.getOps<graph::AttentionOp>())
    INGOT_TRY(conversion.rows(attention));
  INGOT_ASSIGN(Value output, findLogits(graph, decoder));
  INGOT_ASSIGN(Value logits, conversion.rows(output));
  logits = builder.reshape(logits, llm::rowWidth(logits.getType()));
  auto end = func::ReturnOp::create(builder, logits);
  eraseDeadOps(decoder.front());
  if (decoder.getOps<llm::AttentionOp>().empty())
    return cannotConvert(output, "it depends on no attention over the past inputs");

  selectOutputRows(builder, end);
  decoder.setType(builder.getFunctionType(batch, end.getOperandTypes()));
  addCheckpoints(builder, decoder);
  INGOT_ASSIGN(result.weights, collectWeights(builder, decoder, options.quantize));
  return result;
}

} // namespace ingot::raise
