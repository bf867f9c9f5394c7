#include "codegen/lowering/graph/LowerGraph.h"

#include "codegen/lowering/graph/GroupKernels.h"
#include "dialects/llm/Mask.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// Whether the tensor varies only with the sequence and the key.
bool isPadding(Value tensor) {
  auto view = tensor.getDefiningOp<graph::BroadcastOp>();
  ArrayRef<Dim> shape = shapeOf(view ? view.getInput() : tensor);
  return shape[1].is(1) && shape[2].is(1);
}

/// The mask as `inspect` shows it: a padding tensor and a key length are both `padding`.
std::string describeMask(graph::AttentionOp attention) {
  std::string mask = attention.getMask().str();
  if (attention.getVisible() && isPadding(attention.getVisible()))
    mask = llvm::join(llvm::split(mask, "tensor"), "padding");
  if (attention.getKeyLength() || (attention.getBias() && isPadding(attention.getBias())))
    mask = mask == "full" ? "padding" : fmt::format("and({}, padding)", mask);
  if (attention.getBias() && !isPadding(attention.getBias()))
    mask = mask == "full" ? "tensor" : fmt::format("and({}, tensor)", mask);
  return mask;
}

void noteAttentions(func::FuncOp function, EntryPointOp entry) {
  SmallVector<Attribute> notes;
  for (auto attention : function.getOps<graph::AttentionOp>())
    notes.push_back(AttentionNoteAttr::get(entry.getContext(), graph::describe(attention.getLoc()),
                                           describeMask(attention), attention.getScore().str()));
  if (!notes.empty())
    entry.setAttentionsAttr(ArrayAttr::get(entry.getContext(), notes));
}

} // namespace

LogicalResult lowerGraph(KernelTable &kernels, func::FuncOp function) {
  for (auto attention : function.getOps<graph::AttentionOp>())
    if (!llm::toClauses(attention.getMask()))
      return attention.emitError() << "the mask has more than " << llm::maxClauses << " clauses";
  auto isDouble = [](Type type) {
    auto tensor = dyn_cast<graph::TensorType>(type);
    return tensor && tensor.getElement().isF64();
  };
  for (Operation &op : function.front())
    if (llvm::any_of(op.getOperandTypes(), isDouble))
      return op.emitError("kernels do not compute in double");

  auto name = function->getAttrOfType<StringAttr>(graph::nameAttribute);
  EntryPointBuilder entry(kernels, function.getLoc(), name ? name.getValue() : function.getName());
  noteAttentions(function, entry.op);
  GraphProgram program(entry, function);
  OperandRange outputs = function.front().back().getOperands();
  DenseMap<Value, unsigned> firstOutput;
  for (auto [index, output] : llvm::enumerate(outputs))
    firstOutput.try_emplace(output, index);

  DenseSet<unsigned> written;
  DenseMap<Operation *, Guard> guards = findGuards(function.front());
  for (const Group &group : schedule(function)) {
    program.setGuard(guards.lookup(group.root.getDefiningOp()));
    auto output = firstOutput.find(group.root);
    bool isOutput = output != firstOutput.end();
    Value buffer =
        isOutput ? program.output(output->second, group.root) : program.scratchFor(group.root);
    buildKernel(program, {group, buffer});
    program.define(group.root, buffer);
    if (isOutput)
      written.insert(output->second);
  }
  // What is left is an input, a constant or another output.
  program.setGuard({});
  for (auto [index, output] : llvm::enumerate(outputs))
    if (!written.contains(index))
      buildKernel(program, {{output}, program.output(index, output)});
  return program.finish();
}

} // namespace ingot::kernel
