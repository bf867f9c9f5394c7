#include "codegen/lowering/graph/Program.h"

#include "codegen/lowering/graph/Elements.h"

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/RegionUtils.h>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::dense {

static Type bufferOf(Type element) {
  return kernel::BufferType::get(element.getContext(), element);
}

Program::Program(func::FuncOp graph, const kernel::Tuning &tuning, Type activations)
    : tuning(tuning), builder(graph), activations(activations),
      program(graph::ProgramOp::create(builder, builder.getArrayAttr({}))),
      symbols(graph->getParentOp()) {
  builder.createBlock(&program.getRegion());
  for (RequireOp requirement : graph.getOps<RequireOp>())
    builder.clone(*requirement);
}

Type Program::operandType(Value tensor) const {
  return activations.isF32() ? elementOf(tensor) : activations;
}

void Program::setGuard(const Guard &next) {
  if (guard != next)
    rounded.clear();
  guard = next;
}

Value Program::buffer(Type type, Memory memory, int64_t index) {
  return BufferOp::create(builder, type, memory, index);
}

Value Program::find(Value tensor) {
  Value &found = buffers[tensor];
  if (found)
    return found;
  if (auto input = dyn_cast<BlockArgument>(tensor)) {
    found = buffer(bufferOf(elementOf(input)), Memory::Input, input.getArgNumber());
  } else if (auto weight = tensor.getDefiningOp<WeightOp>()) {
    found = StoredOp::create(builder, bufferOf(elementOf(weight)), weight.getName());
  } else if (auto decode = tensor.getDefiningOp<DecodeOp>()) {
    found = decoded(decode.getWeight());
  }
  if (found)
    requireCountable(tensor.getLoc(), typeOf(tensor).getCount());
  return found;
}

Value Program::output(unsigned index, Value tensor) {
  requireCountable(tensor.getLoc(), typeOf(tensor).getCount());
  return buffer(bufferOf(elementOf(tensor)), Memory::Output, index);
}

Value Program::scratch(Type type, Dim bytes) {
  scratchBytes.push_back(possible(bytes));
  return buffer(type, Memory::Scratch, std::ssize(scratchBytes) - 1);
}

Value Program::scratchFor(Value tensor) {
  Dim count = typeOf(tensor).getCount();
  requireCountable(tensor.getLoc(), count);
  return scratch(bufferOf(elementOf(tensor)),
                 count * llvm::divideCeil(elementOf(tensor).getIntOrFloatBitWidth(), 8));
}

Value Program::matrix(Value weight, kernel::MatrixType type) {
  return StoredOp::create(builder, type, weight.getDefiningOp<llm::WeightOp>().getName());
}

Value Program::decoded(Value weight) {
  auto stored = StoredOp::create(builder, bufferOf(builder.getF32Type()),
                                 weight.getDefiningOp<llm::WeightOp>().getName());
  stored->setAttr(decodedAttribute, builder.getUnitAttr());
  return stored;
}

Value Program::size(Dim value) {
  Value &found = sizes[value];
  if (!found)
    found = SizeOp::create(builder, builder.getI32Type(), value);
  return found;
}

Value Program::faultWord() {
  if (!faults)
    faults = buffer(bufferOf(builder.getI32Type()), Memory::Fault, 0);
  return faults;
}

Value Program::fault(Operation *op, StringRef message, ArrayRef<Dim> shown) {
  builder.setLoc(op->getLoc());
  return FaultOp::create(builder, builder.getI32Type(), message,
                         dimsAttr(builder.getContext(), shown));
}

void Program::requireCountable(Location location, Dim count) {
  builder.setLoc(location);
  builder.require(-count + maxElements,
                  "a tensor has {} elements, and the limit is " + std::to_string(maxElements),
                  count);
  if (builder.error && succeeded(status))
    status = emitError(location) << *builder.error;
}

void Program::launch(kernel::FuncOp kernel, Dim x, Dim y, ValueRange arguments) {
  Location location = kernel.getLoc();
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  kernel::FuncOp &shared = kernels[text];
  if (shared) {
    kernel.erase();
  } else {
    shared = kernel;
    symbols.insert(kernel, program->getIterator());
  }
  builder.setLoc(location);
  LaunchOp::create(builder, shared.getSymName(), possible(x), possible(y), arguments);
}

LogicalResult Program::finish() {
  DenseMap<Operation *, SmallVector<BufferOp>> firstUsed, lastUsed;
  auto earlier = [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); };
  for (BufferOp buffer : program.getOps<BufferOp>()) {
    if (buffer.getMemory() != Memory::Scratch || buffer->use_empty())
      continue;
    auto users = llvm::to_vector(buffer->getUsers());
    firstUsed[std::ranges::min(users, earlier)].push_back(buffer);
    lastUsed[std::ranges::max(users, earlier)].push_back(buffer);
  }

  Shape slots;
  DenseMap<Dim, SmallVector<int64_t>> free;
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    for (BufferOp buffer : firstUsed[launch]) {
      Dim bytes = scratchBytes[buffer.getIndex()];
      if (free[bytes].empty()) {
        free[bytes].push_back(std::ssize(slots));
        slots.push_back(bytes);
      }
      buffer.setIndex(free[bytes].pop_back_val());
    }
    for (BufferOp buffer : lastUsed[launch])
      free[slots[buffer.getIndex()]].push_back(static_cast<int64_t>(buffer.getIndex()));
  }
  program.setSlotsAttr(dimsAttr(builder.getContext(), slots));
  return status;
}

Kernel::Kernel(Program &program, Location location, kernel::Role role, const Twine &name,
               int64_t threads)
    : ImplicitLocOpBuilder(location, location.getContext()), program(program),
      function(kernel::FuncOp::create(*this, ("ingot_" + name).str(), role, threads)) {
  createBlock(&function.getRegion());
  Elements elements(*this);
  for (auto [condition, wanted] : program.guard) {
    Value holds = elements.at(condition, {});
    holds = wanted ? holds : elements.apply(Function::Not, holds);
    kernel::EndUnlessOp::create(*this, holds);
  }
}

Value Kernel::parameter(Value argument) {
  if (arguments.insert(argument))
    return function.getBody()->addArgument(argument.getType(), getLoc());
  return function.getBody()->getArgument(llvm::find(arguments, argument) - arguments.begin());
}

Value Kernel::size(Dim value) {
  if (value.asConstant())
    return arith::ConstantOp::create(*this, getI32IntegerAttr(static_cast<int>(value.getValue())));
  return parameter(program.size(value));
}

Value Kernel::number(double value) {
  return arith::ConstantOp::create(*this, getF32FloatAttr(static_cast<float>(value)));
}

void Kernel::launch(Dim x, Dim y) {
  // Indices that cancelled out leave their arithmetic behind.
  IRRewriter rewriter(getContext());
  std::ignore = runRegionDCE(rewriter, function.getRegion());
  program.launch(function, x, y, arguments.getArrayRef());
}

} // namespace ingot::dense
