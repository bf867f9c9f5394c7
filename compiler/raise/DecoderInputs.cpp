// Gives a decoder's inputs the values that they have in one step of one unpadded sequence.
#include "compiler/raise/DecoderInputs.h"

#include "compiler/raise/DecoderStep.h"
#include "compiler/raise/Passes.h"
#include "compiler/raise/Raising.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {

#define GEN_PASS_DEF_BINDDECODER
#include "compiler/raise/Passes.h.inc"

namespace {

constexpr StringLiteral maskInput = "attention_mask";
/// For a model that states no context length and has no limit of its own.
constexpr int64_t defaultContext = 2048;

bool isPositionInput(StringRef name) { return name == "position_ids" || name == "cache_position"; }

/// The sizes that an input has in a step. A null one stays as it is.
Shape sizesInStep(const onnx::Input &input) {
  MLIRContext *context = input.type.getContext();
  Dim one = constantDim(context, 1), past = pastLength(context), added = sequenceLength(context);
  if (isPastInput(input.name))
    return {one, nullptr, past, nullptr};
  if (input.name == "cache_position")
    return {added};
  if (input.name == maskInput)
    return {one, past + added};
  return input.name == tokenInput || isPositionInput(input.name) ? Shape{one, added} : Shape();
}

Status bindInput(graph::Builder &builder, BlockArgument input) {
  onnx::Input described = {inputName(input).str(), typeOf(input)};
  Shape expected = sizesInStep(described);
  if (expected.empty())
    return input.use_empty() ? Status()
                             : cannotConvert(input, "a step supplies only input_ids, "
                                                    "attention_mask, position_ids and the past");
  auto agrees = [](Dim wanted, Dim size) { return !wanted || wanted == size; };
  if (!llvm::all_of_zip(expected, shapeOf(input), agrees)) {
    auto names = llvm::map_range(expected, [](Dim size) { return size ? size.str() : "any"; });
    return cannotConvert(input, fmt::format("it has the shape {}, expected [{}]; export the batch "
                                            "and both lengths as dynamic axes",
                                            toString(shapeOf(input)), llvm::join(names, ", ")));
  }

  if (described.name == maskInput) {
    input.replaceAllUsesWith(builder.fill(1, elementOf(input), shapeOf(input)));
  } else if (isPositionInput(described.name)) {
    Value count = builder.iota(shapeOf(input), rankOf(input) - 1);
    Value positions = builder.add(count, builder.index(pastLength(builder.getContext())));
    input.replaceAllUsesWith(builder.cast(positions, elementOf(input)));
  }
  return {};
}

/// A length that the graph does not accept.
struct Limit {
  int64_t length = llm::maxPosition;
  Location cause;
};

/// The longest sequence for which the graph's sizes fit together, in one step or in many.
void limitByRequirements(func::FuncOp graph, Limit &limit) {
  Dim past = pastLength(graph.getContext()), added = sequenceLength(graph.getContext());
  for (RequireOp requirement : graph.getOps<RequireOp>()) {
    auto accepts = [&](int64_t length) {
      auto fails = [&](int64_t old) {
        return valueAt(requirement.getCondition(), {{past, old}, {added, length - old}}) < 0;
      };
      return !fails(0) && !fails(length / 2) && !fails(length - 1);
    };
    if (accepts(limit.length))
      continue;
    auto lengths = llvm::seq<int64_t>(1, limit.length + 1);
    limit = {*llvm::partition_point(lengths, accepts) - 1, requirement.getLoc()};
  }
}

/// The longest sequence for which every table that positions index has a row.
void limitByTables(GraphFacts &facts, Limit &limit) {
  DecoderStep step(facts, limit.length);
  for (GatherOp gather : allOps<GatherOp>(facts)) {
    std::optional<int64_t> rows = shapeOf(gather.getInput())[gather.getAxis()].asConstant();
    if (!rows || step.isData(gather))
      continue;
    Result<RowLayout> layout = step.layoutOf(gather.getIndices());
    Term row = layout ? step.elements.at(gather.getIndices(), layout->index) : nullptr;
    if (!row || row->kind != TermKind::Integer)
      continue;
    std::optional<int64_t> first = (row->dim - step.position).asConstant();
    if (first && *first >= 0 && *rows - *first < limit.length)
      limit = {*rows - *first, gather.getLoc()};
  }
}

/// `requested` is 0 if no length is.
Status bindDecoder(func::FuncOp graph, const ModelData &data, int64_t requested) {
  graph::Builder builder(&graph.front().front());
  for (BlockArgument input : graph.getArguments())
    INGOT_TRY(bindInput(builder, input));

  Limit limit = {.cause = graph.getLoc()};
  limitByRequirements(graph, limit);
  GraphFacts facts(graph, data.constants);
  if (limit.length > 1)
    limitByTables(facts, limit);
  if (limit.length < 2)
    return fail("{} cannot be part of a decoder: its sizes do not fit steps of any length",
                describe(limit.cause));
  if (requested < 0 || requested > limit.length)
    return fail("the context length (-c) is {}, but {} allows 1 to {}", requested,
                describe(limit.cause), limit.length);
  // A longer limit comes from the size of some tensor, and says nothing of the model.
  bool isLimited = limit.length <= int64_t{1} << 20;
  int64_t stated = llm::contextLength(graph);
  int64_t usual = stated > 0 ? stated : isLimited ? limit.length : defaultContext;
  int64_t context = requested > 0 ? requested : std::min(usual, limit.length);
  llm::LlmDialect::ContextLengthAttrHelper(graph.getContext())
      .setAttr(graph->getParentOp(), builder.getI64IntegerAttr(context));

  Dim total = pastLength(graph.getContext()) + sequenceLength(graph.getContext());
  builder.require(builder.dim(context) - total, "a sequence is longer than the context");
  return {};
}

struct BindDecoder : impl::BindDecoderBase<BindDecoder> {
  using Base::Base;

  void runOnOperation() override {
    auto work = [&](func::FuncOp graph, ModelData &data) {
      return hasDecoderInputs(graph) ? bindDecoder(graph, data, requested) : Status();
    };
    if (failed(runOnGraph(getOperation(), work)))
      signalPassFailure();
  }
};

} // namespace

bool refineDecoderInputs(MutableArrayRef<onnx::Input> inputs) {
  auto nameOf = [](const onnx::Input &input) { return StringRef(input.name); };
  if (!areDecoderInputs(llvm::map_to_vector(inputs, nameOf)))
    return false;
  for (onnx::Input &input : inputs) {
    // Optimum's merged form has a branch for prompts, but the other one takes an empty past too.
    if (input.name == "use_cache_branch")
      input.value = 1;
    Shape shape(input.type.getShape()), wanted = sizesInStep(input);
    if (shape.size() != wanted.size())
      continue;
    // A constant may be baked into the graph's nodes, so it stays, to be refused.
    for (auto [size, inStep] : llvm::zip(shape, wanted))
      size = inStep && !size.asConstant() ? inStep : size;
    input.type = graph::TensorType::get(shape, input.type.getElement());
  }
  return true;
}

} // namespace ingot::raise
