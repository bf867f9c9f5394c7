// The syntax and the verifiers of launch programs.
#include "dialects/kernel/KernelDialect.h"

using namespace mlir;

namespace ingot::kernel {

void printSize(OpAsmPrinter &printer, Operation * /*op*/, Dim size) {
  printer << '(';
  printDim(printer, size);
  printer << ')';
}

ParseResult parseSize(OpAsmParser &parser, Dim &size) {
  return failure(parser.parseLParen() || parseDim(parser, size) || parser.parseRParen());
}

void printSizes(OpAsmPrinter &printer, Operation * /*op*/, ArrayAttr sizes) {
  printer << '(';
  llvm::interleaveComma(sizes.getAsRange<Dim>(), printer,
                        [&](Dim size) { printDim(printer, size); });
  printer << ')';
}

ParseResult parseSizes(OpAsmParser &parser, ArrayAttr &sizes) {
  Shape parsed;
  if (parseDims(parser, AsmParser::Delimiter::Paren, parsed))
    return failure();
  sizes = dimsAttr(parser.getContext(), parsed);
  return success();
}

bool EntryPointOp::takesTensors() {
  auto outputs = getOps<OutputOp>();
  return !outputs.empty() && (*outputs.begin()).getShape();
}

LogicalResult EntryPointOp::verify() {
  for (Dim dimension : getDimensions().getAsRange<Dim>())
    if (dimension.getKind() != DimKind::Symbol)
      return emitOpError() << "has the dimension " << dimension.str() << ", which is no symbol";
  return success();
}

template <class Op>
static LogicalResult verifyDeclaration(Op op) {
  if (op.getShape() && !isa<BufferType>(op.getType()))
    return op.emitOpError("has a shape, so it must be a !kernel.buffer");
  return success();
}

LogicalResult InputOp::verify() { return verifyDeclaration(*this); }
LogicalResult OutputOp::verify() { return verifyDeclaration(*this); }

std::optional<int64_t> VariantOp::atLimits(Dim size) {
  auto limitOf = [&](Dim symbol) {
    auto limit = getLimits().getAs<IntegerAttr>(symbol.getName());
    return limit ? constantDim(getContext(), limit.getInt()) : symbol;
  };
  return replaceSymbols(size, limitOf).asConstant();
}

LogicalResult VariantOp::verify() {
  auto dimensions = (*this)->getParentOfType<EntryPointOp>().getDimensions().getAsRange<Dim>();
  for (NamedAttribute limit : getLimits()) {
    auto isLimited = [&](Dim dimension) { return dimension.getName() == limit.getName(); };
    if (llvm::none_of(dimensions, isLimited) || !isa<IntegerAttr>(limit.getValue()))
      return emitOpError() << "has the limit " << limit.getName()
                           << ", which is no integer bound on a dimension";
  }
  return success();
}

LogicalResult ViewOp::verify() {
  if (!isa_and_present<InputOp, OutputOp, WeightOp>(getBuffer().getDefiningOp()))
    return emitOpError("needs an input or an output, or a weight");
  return success();
}

LogicalResult TransferOp::verify() {
  size_t expected = getKind() == Transfer::Send || getKind() == Transfer::Receive ? 1 : 2;
  if (getBuffers().size() != expected)
    return emitOpError() << "needs " << expected << " buffers, but has " << getBuffers().size();
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getGrid().size() != 3)
    return emitOpError("needs a grid of x, y and z");

  // Only x may grow without bound. Tensors that are too large for y or z are refused as they come.
  auto variant = cast<VariantOp>((*this)->getParentOp());
  for (Attribute size : getGrid().getValue().drop_front()) {
    std::optional<int64_t> largest = variant.atLimits(cast<Dim>(size));
    if (largest.value_or(INT64_MAX) > maxGridYZ &&
        !variant->getParentOfType<EntryPointOp>().takesTensors())
      return emitOpError() << "may launch more than " << maxGridYZ << " workgroups in y or z";
  }
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FuncOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << "names " << getKernelAttr() << ", which is no kernel";
  if (!llvm::equal(getOperandTypes(), kernel.getBody()->getArgumentTypes()))
    return emitOpError() << "has other arguments than " << getKernelAttr() << " takes";
  return success();
}

} // namespace ingot::kernel
