#include "codegen/lowering/llm/LlmProgram.h"

#include "artifact/Batch.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

Value withoutReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<llm::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

} // namespace

DecoderEntryPoint::DecoderEntryPoint(KernelTable &kernels, func::FuncOp function, int64_t rank)
    : EntryPointBuilder(kernels, function.getLoc(), batch::entryPoint, rank), function(function),
      tokens(dimension(batch::tokens)), sequences(dimension(batch::sequences)),
      outputs(dimension(batch::outputs)), sequenceTokens(dimension(batch::sequenceTokens)) {
  Builder types(function);
  Type integers = bufferOf(types.getI32Type());
  tokenRows =
      input(batch::tokenRows, types.getType<TokenRowsType>(), tokens * sizeof(batch::TokenRow));
  sequenceStarts = input(batch::sequenceStarts, integers, (sequences + 1) * sizeof(int32_t));
  outputRows = input(batch::outputRows, integers, outputs * sizeof(int32_t));
  for (Type result : function.getResultTypes())
    logits = output(batch::logits, bufferOf(types.getF32Type()), outputs * llm::rowBytes(result));
}

Value DecoderEntryPoint::inputOnce(StringRef name, Type element, function_ref<Dim()> bytes) {
  Value &found = inputs[name];
  if (!found)
    found = input(name, bufferOf(element), bytes());
  return found;
}

Value DecoderEntryPoint::imageRows(int64_t width) {
  return inputOnce(batch::imageRows, Builder(op).getF32Type(),
                   [&] { return tokens * width * sizeof(float); });
}

Value DecoderEntryPoint::arrivals() {
  return inputOnce(batch::arrivals, Builder(op).getI32Type(), [&] {
    // A router needs a counter for each token, attention one for each query, and a thin matmul
    // with parts one for each tile.
    int64_t heads = 1;
    function.walk([&](llm::AttentionOp attention) {
      heads = std::max(heads, attention.getType().getDimSize(1));
    });
    return max(tokens * heads, ceilDiv(tokens, matrixSize) * dev::mostPartedGroups) *
           sizeof(int32_t);
  });
}

Value DecoderEntryPoint::pool(int64_t group) {
  return inputOnce((batch::poolPrefix + Twine(group)).str(), Builder(op).getI8Type(), [&] {
    int64_t pageBytes = 0;
    for (auto cache : function.getOps<llm::CacheOp>())
      if (llm::PlacementAttr placement = cache.getPlacementAttr();
          placement && placement.getGroup() == group)
        pageBytes += cache.getType().getPageBytes();
    return pages(group) * pageBytes;
  });
}

Value DecoderEntryPoint::pageTable(int64_t group) {
  return inputOnce((batch::pageTablePrefix + Twine(group)).str(), Builder(op).getI32Type(),
                   [&] { return dimension(batch::slots) * pagesPerSequence() * sizeof(int32_t); });
}

Value DecoderEntryPoint::state(int64_t slotBytes) {
  return inputOnce(batch::state, Builder(op).getI8Type(),
                   [&] { return dimension(batch::states) * slotBytes; });
}

Dim DecoderEntryPoint::pages(int64_t group) {
  return dimension((batch::pagesPrefix + Twine(group)).str());
}

int64_t DecoderEntryPoint::pagesPerSequence() {
  return batch::pagesPerSequence(llm::contextLength(function), llm::pageTokens);
}

LlmProgram::LlmProgram(DecoderEntryPoint &decoder, StringRef name, ArrayRef<Limit> limits,
                       StringRef phase)
    : ProgramBuilder(decoder, name, limits, phase), decoder(decoder) {
  for (Value logits : decoder.function.front().getTerminator()->getOperands())
    setBuffer(logits, decoder.logits);
}

void LlmProgram::setBuffer(Value tensor, Value buffer) {
  buffers[withoutReshapes(tensor)] = buffer;
}

Value LlmProgram::buffer(Value tensor) {
  tensor = withoutReshapes(tensor);
  Value &found = buffers[tensor];
  if (!found) {
    Type element = cast<ShapedType>(tensor.getType()).getElementType();
    found = scratchRows(bufferOf(element), llm::rowBytes(tensor.getType()));
  }
  return found;
}

Value LlmProgram::scratchRows(Type type, int64_t bytes) {
  // With whole lines for each token, all buffers share one arena.
  return scratch(type, decoder.tokens * llvm::alignTo(bytes, scratchAlignment));
}

Value LlmProgram::floats(int64_t count) {
  return scratchRows(bufferOf(Builder(decoder.op).getF32Type()), count * int64_t{sizeof(float)});
}

Value LlmProgram::sharedFloats(int64_t count) {
  Builder types(decoder.op);
  return scratchRows(types.getType<BufferType>(types.getF32Type(), /*shared=*/true),
                     count * int64_t{sizeof(float)});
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

Value LlmProgram::matrix(Value value, ArrayRef<int64_t> shape) {
  auto source = value.getDefiningOp<llm::WeightOp>();
  llm::StoredType stored = source.getType();
  WeightType format = stored.getFormat();
  // A table that is also multiplied is stored once, as the multiplication needs it.
  bool multiplied = llvm::any_of(value.getUses(), isMultiplied);
  bool halves = activations.isF16() || (floatActivations(activations).isF16() &&
                                        llvm::any_of(value.getUses(), multipliesFloats));
  if (multiplied && !stored.isQuantized())
    format = halves ? WeightType::F16 : WeightType::BF16;
  else if (format == WeightType::F8E4M3 || format == WeightType::F8E5M2)
    format = WeightType::F16;
  MLIRContext *context = source.getContext();
  auto tiled = llm::StoredType::get(context, format, shape.empty() ? stored.getShape() : shape);
  return weight(source.getName(), MatrixType::get(context, tiled, multiplied && halves));
}

Value LlmProgram::vector(Value stored) {
  return weight(stored.getDefiningOp<llm::WeightOp>().getName(),
                bufferOf(Float32Type::get(stored.getContext())));
}

Value LlmProgram::pool(Value cache) {
  llm::CacheOp source = llm::findCache(cache);
  llm::PlacementAttr placement = source.getPlacementAttr();
  return view(decoder.pool(placement.getGroup()),
              PoolType::get(cache.getContext(), source.getType(), decoder.pagesPerSequence()),
              decoder.pages(placement.getGroup()) * placement.getOffset());
}

Value LlmProgram::pageTable(Value cache) {
  return decoder.pageTable(llm::findCache(cache).getPlacementAttr().getGroup());
}

Value LlmProgram::state(llm::StatePlacementAttr placement, Type type) {
  return view(decoder.state(placement.getSlotBytes()), type, dim(placement.getOffset()));
}

Dim LlmProgram::rowsOf(Type tensor) const {
  return llm::hasOutputRows(tensor) ? decoder.outputs : decoder.tokens;
}

} // namespace ingot::kernel
