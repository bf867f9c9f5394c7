#include "codegen/lowering/graph/GraphProgram.h"

#include "codegen/configure/Variants.h"
#include "codegen/lowering/graph/Elements.h"
#include "dialects/graph/Constant.h"

using namespace mlir;

namespace ingot::kernel {

static Dim bytesOf(Value tensor) {
  return typeOf(tensor).getCount() * graph::bytesOfElement(elementOf(tensor));
}

static std::string inNode(Location location, StringRef message) {
  return "'" + graph::describe(location) + "': " + message.str();
}

GraphProgram::GraphProgram(EntryPointBuilder &entry, func::FuncOp function)
    : ProgramBuilder(entry, graphVariant.name), function(function),
      requirements(function.front().getTerminator()) {
  MLIRContext *context = function.getContext();
  llvm::SetVector<Dim> symbols;
  for (BlockArgument tensor : function.getArguments()) {
    for (Dim axis : shapeOf(tensor))
      if (axis.getKind() == DimKind::Symbol)
        symbols.insert(axis);
    inputs.push_back(entry.input(graph::inputName(tensor), bufferOf(elementOf(tensor)),
                                 bytesOf(tensor), dimsAttr(context, shapeOf(tensor))));
  }
  entry.op.setDimensionsAttr(dimsAttr(context, symbols.getArrayRef()));
  for (auto [index, tensor] : llvm::enumerate(function.front().back().getOperands())) {
    auto name = function.getResultAttrOfType<StringAttr>(index, graph::nameAttribute);
    outputs.push_back(entry.output(name ? name.getValue() : "", bufferOf(elementOf(tensor)),
                                   bytesOf(tensor), dimsAttr(context, shapeOf(tensor))));
  }
}

Type GraphProgram::operandType(Value tensor) const {
  return kernel::operandType(activations, elementOf(tensor));
}

void GraphProgram::setGuard(const Guard &next) {
  if (guard != next)
    rounded.clear();
  guard = next;
}

Value GraphProgram::find(Value tensor) {
  Value &found = buffers[tensor];
  if (found)
    return found;
  if (auto input = dyn_cast<BlockArgument>(tensor))
    found = inputs[input.getArgNumber()];
  else if (auto constant = tensor.getDefiningOp<graph::WeightOp>())
    found = weight(constant.getName(), bufferOf(elementOf(tensor)), /*isConstant=*/true);
  else if (auto decode = tensor.getDefiningOp<graph::DecodeOp>())
    found = matrix(decode.getWeight(), bufferOf(requirements.getF32Type()));
  if (found)
    requireCountable(tensor.getLoc(), typeOf(tensor).getCount());
  return found;
}

Value GraphProgram::output(unsigned index, Value tensor) {
  requireCountable(tensor.getLoc(), typeOf(tensor).getCount());
  return outputs[index];
}

Value GraphProgram::scratchFor(Value tensor) {
  requireCountable(tensor.getLoc(), typeOf(tensor).getCount());
  return scratch(bufferOf(elementOf(tensor)), possible(bytesOf(tensor)));
}

Value GraphProgram::matrix(Value source, Type type) {
  return weight(source.getDefiningOp<llm::WeightOp>().getName(), type);
}

Value GraphProgram::faultOf(Operation *op, StringRef message, ArrayRef<Dim> shown) {
  return fault(inNode(op->getLoc(), message), shown);
}

void GraphProgram::require(Location location, Dim condition, const std::string &message,
                           ArrayRef<Dim> shown) {
  requirements.setLoc(location);
  requirements.require(condition, message, shown);
  if (requirements.error && succeeded(status))
    status = emitError(location) << *requirements.error;
}

void GraphProgram::requireCountable(Location location, Dim count) {
  require(location, -count + maxElements,
          "a tensor has {} elements, and the limit is " + std::to_string(maxElements), count);
}

LogicalResult GraphProgram::finish() {
  for (auto op : function.getOps<graph::RequireOp>())
    entry.require(op.getCondition(), inNode(op.getLoc(), op.getMessage()), op.getShown());
  return status;
}

GraphKernel::GraphKernel(GraphProgram &program, Location location, Role role, const Twine &name,
                         int64_t threads)
    : KernelBuilder(program, location, role, threads), program(program) {
  describe(name.str());
  Elements elements(*this);
  for (auto [condition, wanted] : program.guard) {
    Value holds = elements.at(condition, {});
    EndUnlessOp::create(*this, wanted ? holds : elements.apply(Function::Not, holds));
  }
}

void GraphKernel::launchGuarded(ArrayRef<Dim> grid) {
  launch(llvm::map_to_vector(grid, [&](Dim groups) { return program.possible(groups); }));
}

} // namespace ingot::kernel
