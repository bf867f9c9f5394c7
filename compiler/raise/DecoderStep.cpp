#include "compiler/raise/DecoderStep.h"

#include "compiler/raise/Raising.h"

#include <numeric>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {

bool isPastInput(StringRef name) { return name.starts_with("past"); }

bool areDecoderInputs(ArrayRef<StringRef> names) {
  return llvm::is_contained(names, tokenInput) && llvm::any_of(names, isPastInput);
}

bool hasDecoderInputs(func::FuncOp graph) {
  return areDecoderInputs(llvm::map_to_vector(graph.getArguments(), inputName));
}

Dim pastLength(MLIRContext *context) { return symbolDim(context, "past"); }
Dim sequenceLength(MLIRContext *context) { return symbolDim(context, "sequence", 1); }

tl::unexpected<Error> cannotConvert(Value tensor, const std::string &reason) {
  auto input = dyn_cast<BlockArgument>(tensor);
  std::string culprit =
      input ? fmt::format("the input '{}'", inputName(input).str()) : describe(tensor.getLoc());
  return fail("{} cannot be part of a decoder: {}", culprit, reason);
}

int64_t RowLayout::width() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Columns RowLayout::allColumns() const {
  Columns columns(width());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

void RowLayout::bind(int64_t column, SmallVectorImpl<Binding> &bindings) const {
  for (auto [size, variable] : llvm::zip(llvm::reverse(sizes), llvm::reverse(index))) {
    if (size > 1)
      bindings.push_back({variable, column % size});
    column /= size;
  }
}

DecoderStep::DecoderStep(GraphFacts &facts, int64_t contextLength)
    : contextLength(contextLength), elements(facts), past(pastLength(elements.context)),
      total(past + sequenceLength(elements.context)), position(elements.variable(total)),
      token(position - past) {
  elements.prover.assume(token);
  for (BlockArgument input : facts.graph.getArguments())
    if (inputName(input) == tokenInput || isPastInput(inputName(input)))
      data.insert(input);
  for (Operation &op : facts.graph.front().without_terminator()) {
    if (llvm::none_of(op.getOperands(), [&](Value operand) { return isData(operand); }))
      continue;
    data.insert(op.getResult(0));
    if (!movesData(&op))
      elements.stopAt(op.getResult(0));
  }
}

bool DecoderStep::movesData(Operation *op) const {
  auto gather = dyn_cast_if_present<GatherOp>(op);
  return gather ? !isData(gather.getIndices()) : isView(op);
}

Result<RowLayout> DecoderStep::layoutOf(Value tensor) {
  RowLayout layout;
  int tokenAxes = 0;
  int64_t room = llm::maxWidth;
  for (auto [axis, written] : llvm::enumerate(shapeOf(tensor))) {
    Dim size = elements.prover.simplify(written);
    if (size == total - past) {
      ++tokenAxes;
      layout.tokenAxis = axis;
      layout.sizes.push_back(1);
      layout.index.push_back(token);
      continue;
    }
    int64_t length = size.asConstant().value_or(0);
    room = length > 0 ? room / length : 0;
    Dim &variable = columnVariables[{axis, length}];
    variable = variable ? variable : elements.variable(elements.dim(length));
    layout.sizes.push_back(length);
    layout.index.push_back(variable);
  }
  if (tokenAxes != 1 || room == 0)
    return cannotConvert(tensor, fmt::format("it has the shape {}, and not one row of 1 to {} "
                                             "elements for each token of the step",
                                             toString(shapeOf(tensor)), llm::maxWidth));
  return layout;
}

/// The element that `term` chooses under these bindings, to which a lookup adds; or null.
static Term chosenElement(Term term, SmallVectorImpl<Binding> &bindings) {
  while (term->is(Function::Select) || term->kind == TermKind::Lookup) {
    double choice = evaluate(term->operands[0], bindings);
    if (!(choice >= 0))
      return nullptr;
    if (term->kind == TermKind::Lookup)
      bindings.push_back({term->dim, static_cast<int64_t>(choice)});
    term = term->operands[term->kind == TermKind::Lookup || choice != 0 ? 1 : 2];
  }
  return term->kind == TermKind::Element ? term : nullptr;
}

Result<std::pair<Value, Columns>> DecoderStep::sourceOf(Value view, const Columns &columns) {
  INGOT_ASSIGN(RowLayout layout, layoutOf(view));
  Term term = elements.at(view, layout.index);
  Value source;
  RowLayout sourceLayout;
  Columns found;
  for (int64_t column : columns) {
    SmallVector<Binding> bindings;
    layout.bind(column, bindings);
    Term element = chosenElement(term, bindings);
    if (!element || !isData(element->tensor) || (source && element->tensor != source))
      return cannotConvert(view, "it joins parts of several tensors in one row");
    if (!source) {
      source = element->tensor;
      if (movesData(source.getDefiningOp()))
        return cannotConvert(source, "where its elements come from cannot be worked out");
      INGOT_ASSIGN(sourceLayout, layoutOf(source));
    }

    int64_t offset = 0;
    for (auto [axis, size, part] : llvm::enumerate(sourceLayout.sizes, element->index)) {
      double index = axis == sourceLayout.tokenAxis && part == token ? 0 : valueAt(part, bindings);
      if (!(index >= 0 && index < static_cast<double>(size)) ||
          (axis == sourceLayout.tokenAxis && part != token))
        return cannotConvert(view, "it moves elements from one token to another");
      offset = offset * size + static_cast<int64_t>(index);
    }
    found.push_back(offset);
  }
  return std::pair(source, std::move(found));
}

bool DecoderStep::startsWith(Value tensor, Dim expected) {
  Term first = elements.at(tensor, Shape(rankOf(tensor), elements.dim(0)));
  return first->kind == TermKind::Integer && elements.prover.provesEqual(first->dim, expected);
}

} // namespace ingot::raise
