#include "codegen/lowering/ProgramBuilder.h"

#include <mlir/IR/IRMapping.h>
#include <mlir/IR/Iterators.h>

using namespace mlir;

namespace ingot::kernel {

void removeDeadOps(Region &region) {
  // Users come first, so one walk is enough. A launch has no results, and so is never asked for its
  // effects, which would search the module for its kernel.
  region.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

static llvm::hash_code hashOps(FuncOp kernel) {
  constexpr auto ignore = OperationEquivalence::ignoreHashValue;
  llvm::hash_code hash = 0;
  kernel.walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                        op, ignore, ignore, OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool haveEqualBodies(FuncOp first, FuncOp second) {
  IRMapping twins;
  return OperationEquivalence::isRegionEquivalentTo(
      &first.getRegion(), &second.getRegion(),
      [&](Value value, Value twin) { return success(twins.lookupOrNull(value) == twin); },
      [&](Value value, Value twin) { twins.map(value, twin); },
      OperationEquivalence::IgnoreLocations);
}

FuncOp KernelTable::share(FuncOp kernel, EntryPointOp user) {
  SmallVector<FuncOp, 1> &candidates = similar[{kernel->getAttrDictionary(), hashOps(kernel)}];
  for (FuncOp earlier : candidates) {
    if (haveEqualBodies(earlier, kernel)) {
      kernel.erase();
      return earlier;
    }
  }
  symbols.insert(kernel, user->getIterator());
  return candidates.emplace_back(kernel);
}

EntryPointBuilder::EntryPointBuilder(KernelTable &kernels, Location location, StringRef name,
                                     int64_t rank)
    : kernels(kernels) {
  auto builder = ImplicitLocOpBuilder::atBlockEnd(location, kernels.module.getBody());
  op = EntryPointOp::create(builder, name, rank, builder.getArrayAttr({}), ArrayAttr());
  op.getRegion().emplaceBlock();
}

ImplicitLocOpBuilder EntryPointBuilder::declarations() {
  Block::iterator place = op.getBody()->end();
  while (place != op.getBody()->begin() && isa<VariantOp>(*std::prev(place)))
    --place;
  return {op.getLoc(), op.getBody(), place};
}

Dim EntryPointBuilder::dimension(Dim symbol) {
  if (!llvm::is_contained(op.getDimensions(), symbol)) {
    Shape all(op.getDimensions().getAsRange<Dim>());
    all.push_back(symbol);
    op.setDimensionsAttr(dimsAttr(op.getContext(), all));
  }
  return symbol;
}

Value EntryPointBuilder::input(StringRef name, Type type, Dim bytes, ArrayAttr shape) {
  ImplicitLocOpBuilder builder = declarations();
  return InputOp::create(builder, type, name, bytes, shape);
}

Value EntryPointBuilder::output(StringRef name, Type type, Dim bytes, ArrayAttr shape) {
  ImplicitLocOpBuilder builder = declarations();
  return OutputOp::create(builder, type, name, bytes, shape);
}

void EntryPointBuilder::require(Dim condition, StringRef message, ArrayAttr shown) {
  ImplicitLocOpBuilder builder = declarations();
  RequireOp::create(builder, condition, message, shown);
}

ProgramBuilder::ProgramBuilder(EntryPointBuilder &entry, StringRef name, ArrayRef<Limit> limits,
                               StringRef phase)
    : entry(entry), target(targetOf(entry.op)), activations(llm::activationsOf(entry.op)),
      builder(ImplicitLocOpBuilder::atBlockEnd(entry.op.getLoc(), entry.op.getBody())) {
  NamedAttrList bounds;
  for (const Limit &limit : limits)
    bounds.append(limit.dimension.getName(), builder.getI64IntegerAttr(limit.most));
  variant =
      VariantOp::create(builder, name, bounds.getDictionary(builder.getContext()),
                        phase.empty() ? StringAttr() : builder.getStringAttr(phase), ArrayAttr());
  builder.createBlock(&variant.getRegion());
}

ProgramBuilder::~ProgramBuilder() { removeDeadOps(variant.getRegion()); }

template <class Op, class... Arguments>
Value ProgramBuilder::once(Arguments... arguments) {
  auto op = Op::create(builder, arguments...);
  Value operand = op->getNumOperands() > 0 ? op->getOperand(0) : Value();
  auto [found, isNew] =
      built.try_emplace({op->getName(), op->getAttrDictionary(), op.getType(), operand}, op);
  if (!isNew)
    op.erase();
  return found->second;
}

Value ProgramBuilder::size(Dim value) { return once<SizeOp>(builder.getI32Type(), value); }

Value ProgramBuilder::view(Value buffer, Type type, Dim offset) {
  return once<ViewOp>(type, buffer, offset);
}

Value ProgramBuilder::weight(StringRef name, Type type, bool isConstant) {
  return once<WeightOp>(type, name, isConstant);
}

Value ProgramBuilder::table(StringRef name, DenseArrayAttr values) {
  return once<TableOp>(bufferOf(values.getElementType()), name, values);
}

Value ProgramBuilder::scratch(Type type, Dim bytes) {
  return ScratchOp::create(builder, type, bytes, /*offset=*/Dim());
}

Value ProgramBuilder::fault(StringRef message, ArrayRef<Dim> shown) {
  return FaultOp::create(builder, builder.getI32Type(), message,
                         dimsAttr(builder.getContext(), shown));
}

Value ProgramBuilder::faultWord() { return once<FaultWordOp>(bufferOf(builder.getI32Type())); }

void ProgramBuilder::checkpoint(StringRef name, Value buffer, int64_t width) {
  CheckpointOp::create(builder, name, buffer, width);
}

void ProgramBuilder::transfer(Transfer kind, Dim bytes, ValueRange buffers) {
  TransferOp::create(builder, kind, bytes, buffers);
}

void ProgramBuilder::launch(FuncOp kernel, ArrayRef<Dim> grid, ValueRange arguments,
                            Products products) {
  Location location = kernel.getLoc();
  Shape sizes(grid);
  sizes.resize(3, dim(1));
  LaunchOp::create(builder, location, entry.kernels.share(kernel, entry.op).getSymName(),
                   dimsAttr(builder.getContext(), sizes), arguments, products.multiplyAdds,
                   products.inInt8);
}

} // namespace ingot::kernel
