#include "codegen/lowering/ProgramBuilder.h"

#include <mlir/IR/PatternMatch.h>
#include <mlir/Transforms/RegionUtils.h>

using namespace mlir;

namespace ingot::kernel {

void removeDeadOps(Region &region) {
  IRRewriter rewriter(region.getContext());
  // What a dead op's region has used is found dead only in the next round.
  while (succeeded(runRegionDCE(rewriter, region))) {
  }
}

FuncOp KernelTable::share(FuncOp kernel, EntryPointOp user) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  auto [found, isNew] = byText.try_emplace(text, kernel);
  if (isNew)
    symbols.insert(kernel, user->getIterator());
  else
    kernel.erase();
  return found->second;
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
