#include "codegen/lowering/ProgramBuilder.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

Value withoutReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<llm::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

BufferType bufferOf(Type element) { return BufferType::get(element.getContext(), element); }

} // namespace

Type Selection::floatActivations() const {
  return activations.isInteger() ? Float16Type::get(tuning.context) : activations;
}

ProgramBuilder::ProgramBuilder(Selection &selection, ProgramOp program, ValueRange returned)
    : selection(selection), program(program), builder(OpBuilder::atBlockEnd(program.getBody())) {
  for (Value logits : returned)
    setBuffer(logits, once<LogitsOp>(bufferOf(builder.getF32Type())));
}

void ProgramBuilder::setBuffer(Value tensor, Value buffer) {
  buffers[withoutReshapes(tensor)] = buffer;
}

template <class Op, class... Arguments>
Value ProgramBuilder::once(Arguments... arguments) {
  auto op = Op::create(builder, program.getLoc(), arguments...);
  auto [entry, isNew] =
      built.try_emplace({op->getName(), op->getAttrDictionary(), op.getType()}, op);
  if (!isNew)
    op.erase();
  return entry->second;
}

Value ProgramBuilder::buffer(Value tensor) {
  tensor = withoutReshapes(tensor);
  Value &found = buffers[tensor];
  if (!found) {
    Type element = cast<ShapedType>(tensor.getType()).getElementType();
    found = scratch(bufferOf(element), llm::rowBytes(tensor.getType()));
  }
  return found;
}

Value ProgramBuilder::scratch(Type type, int64_t bytesPerToken) {
  return ScratchOp::create(builder, program.getLoc(), type, bytesPerToken, IntegerAttr());
}

Value ProgramBuilder::floats(int64_t count) {
  return scratch(bufferOf(builder.getF32Type()), count * int64_t{sizeof(float)});
}

static bool isMultiplied(OpOperand &use) {
  auto user = dyn_cast<llm::MultiplyingOpInterface>(use.getOwner());
  return user && llvm::is_contained(user.getMatrices(), use.get());
}

/// One float matrix makes the others of its fusion multiply floats too.
static bool multipliesFloats(OpOperand &use) {
  auto hasFloats = [](llm::MultiplyingOpInterface op) {
    return llvm::any_of(op.getMatrices(),
                        [](auto matrix) { return !matrix.getType().isQuantized(); });
  };
  return isMultiplied(use) &&
         llvm::any_of(use.getOwner()->getBlock()->getOps<llm::MultiplyingOpInterface>(), hasFloats);
}

Value ProgramBuilder::matrix(Value weight, ArrayRef<int64_t> shape) {
  auto source = weight.getDefiningOp<llm::WeightOp>();
  llm::StoredType stored = source.getType();
  WeightType format = stored.getFormat();
  // A table that is also multiplied is stored once, as the multiplication needs it.
  bool multiplied = llvm::any_of(weight.getUses(), isMultiplied);
  bool halves = selection.activations.isF16() || (selection.floatActivations().isF16() &&
                                                  llvm::any_of(weight.getUses(), multipliesFloats));
  if (multiplied && !stored.isQuantized())
    format = halves ? WeightType::F16 : WeightType::BF16;
  else if (format == WeightType::F8E4M3 || format == WeightType::F8E5M2)
    format = WeightType::F16;
  auto tiled =
      llm::StoredType::get(builder.getContext(), format, shape.empty() ? stored.getShape() : shape);
  return once<WeightOp>(MatrixType::get(builder.getContext(), tiled, multiplied && halves),
                        source.getName());
}

Value ProgramBuilder::vector(Value weight) {
  return once<WeightOp>(bufferOf(builder.getF32Type()),
                        weight.getDefiningOp<llm::WeightOp>().getName());
}

Value ProgramBuilder::table(StringRef name, DenseArrayAttr values) {
  return once<TableOp>(bufferOf(values.getElementType()), name, values);
}

Value ProgramBuilder::input(Input input) {
  if (input == Input::TokenRows)
    return once<InputOp>(Type(builder.getType<TokenRowsType>()), input);
  Type element = input == Input::ImageRows ? Type(builder.getF32Type()) : builder.getI32Type();
  return once<InputOp>(Type(bufferOf(element)), input);
}

Value ProgramBuilder::dimension(Dimension dimension) {
  return once<DimOp>(builder.getI32Type(), dimension);
}

Value ProgramBuilder::pool(Value cache) {
  llm::CacheOp source = llm::findCache(cache);
  llm::PlacementAttr placement = source.getPlacementAttr();
  int64_t pages = llvm::divideCeil(llm::contextLength(source), llm::pageTokens);
  return once<PoolOp>(builder.getType<PoolType>(source.getType(), pages), placement.getGroup(),
                      placement.getOffset());
}

Value ProgramBuilder::pageTable(Value cache) {
  return once<PageTableOp>(bufferOf(builder.getI32Type()),
                           llm::findCache(cache).getPlacementAttr().getGroup());
}

Value ProgramBuilder::state(llm::DeltaNetOp deltaNet) {
  llm::StatePlacementAttr placement = deltaNet.getPlacementAttr();
  auto type = builder.getType<DeltaStateType>(deltaNet.getKeyHeads(), deltaNet.getValueHeads(),
                                              deltaNet.getSize(), deltaNet.getTapCount(),
                                              deltaNet.getGrouped(), placement.getSlotBytes());
  return once<StateOp>(type, placement.getOffset());
}

void ProgramBuilder::checkpoint(llm::CheckpointOp checkpoint) {
  CheckpointOp::create(builder, checkpoint.getLoc(), checkpoint.getName(),
                       buffer(checkpoint.getInput()),
                       llm::rowWidth(checkpoint.getInput().getType()));
}

void ProgramBuilder::transfer(Transfer kind, Dimension rows, int64_t rowBytes,
                              ValueRange exchanged) {
  TransferOp::create(builder, program.getLoc(), kind, rows, rowBytes, exchanged);
}

void ProgramBuilder::launch(FuncOp kernel, ArrayRef<AffineExpr> grid, ValueRange arguments) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(stream, OpPrintingFlags().printGenericOpForm().useLocalScope());
  Location location = kernel.getLoc();
  auto [entry, isNew] = selection.kernels.try_emplace(text, kernel);
  if (isNew) {
    auto programs = program->getBlock()->getOps<ProgramOp>();
    selection.symbols.insert(kernel, (*programs.begin())->getIterator());
  } else {
    kernel.erase();
  }

  SmallVector<AffineExpr> sizes(grid);
  sizes.resize(3, builder.getAffineConstantExpr(1));
  LaunchOp::create(builder, location, entry->second.getSymName(),
                   AffineMap::get(0, gridSymbols, sizes, builder.getContext()), arguments);
}

AffineExpr ProgramBuilder::symbol(Dimension dimension) {
  return builder.getAffineSymbolExpr(static_cast<unsigned>(dimension));
}

Dimension ProgramBuilder::rowsOf(Type tensor) {
  return llm::hasOutputRows(tensor) ? Dimension::Outputs : Dimension::Tokens;
}

std::optional<int64_t> ProgramBuilder::mostRows(Type tensor) {
  return program.getLimit(rowsOf(tensor));
}

} // namespace ingot::kernel
