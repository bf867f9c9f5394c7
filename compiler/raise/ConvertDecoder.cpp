// Turns a graph with past inputs and present outputs into the @decoder of the `llm` dialect.
#include "compiler/data/DeclaredWeights.h"
#include "compiler/raise/Passes.h"
#include "compiler/raise/Raising.h"
#include "compiler/raise/RowConversion.h"

using namespace mlir;

namespace ingot::raise {

#define GEN_PASS_DEF_CONVERTDECODER
#include "compiler/raise/Passes.h.inc"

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

Weights collectWeights(DecoderBuilder &builder, func::FuncOp decoder) {
  builder.matrices.merge(builder.tables);
  Weights used;
  for (llm::WeightOp weight : decoder.getOps<llm::WeightOp>())
    used.try_emplace(weight.getName().str(), builder.matrices.at(weight.getName().str()));
  return used;
}

/// Puts the decoder before the graph, and returns its weights.
Result<Weights> buildDecoder(func::FuncOp graph, const Weights &weights,
                             const graph::Constants &constants, bool prefixLm) {
  MLIRContext *context = graph.getContext();
  OpBuilder outside(graph);
  Type batch = llm::BatchType::get(context);
  auto decoder = func::FuncOp::create(outside, graph.getLoc(), llm::decoderName,
                                      outside.getFunctionType(batch, {}));
  decoder.addEntryBlock();

  GraphFacts facts(graph, constants);
  DecoderStep step(facts, llm::contextLength(graph));
  DecoderBuilder builder(decoder);
  RowConversion conversion(weights, constants, step, builder, prefixLm);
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
  return collectWeights(builder, decoder);
}

struct ConvertDecoder : impl::ConvertDecoderBase<ConvertDecoder> {
  using Base::Base;

  Status convert(func::FuncOp graph, const Weights &declared, ModelData &data) {
    if (llm::contextLength(graph) == 0)
      return fail("the graph has no llm.context_length; run graph-bind-decoder first");
    INGOT_TRY(requireConstants(graph, data));
    INGOT_ASSIGN(data.weights, buildDecoder(graph, declared, data.constants, prefixLm));
    data.constants.clear();
    graph.erase();
    return {};
  }

  void runOnOperation() override {
    func::FuncOp found = graph::findGraph(getOperation());
    if (!found || found.isExternal() || !hasDecoderInputs(found))
      return;
    Weights declared;
    auto work = [&](func::FuncOp graph, ModelData &data) { return convert(graph, declared, data); };
    if (failed(addDeclaredWeights(getOperation(), declared)) ||
        failed(runOnGraph(getOperation(), work)))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::raise
