#include "codegen/lowering/llm/LlmProgram.h"

#include "artifact/Batch.h"
#include "artifact/Rounds.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

Value withoutReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<llm::ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

std::string nameOfEntry(func::FuncOp function, StringRef suffix) {
  static_assert(rounds::follower == std::string_view(llm::followerName) &&
                rounds::drafter == std::string_view(llm::drafterName));
  return ((llm::isDraftFunction(function) ? function.getName() : StringRef(batch::entryPoint)) +
          suffix)
      .str();
}

SmallVector<Limit> limitsOf(const Variant &variant, const DecoderEntryPoint &step) {
  if (!variant.mostTokens)
    return {};
  SmallVector<Limit> limits = {{step.tokens, *variant.mostTokens},
                               {step.outputs, *variant.mostTokens}};
  if (variant.isDecode || variant.roundRows)
    limits.push_back({step.sequenceTokens, variant.roundRows.value_or(1)});
  return limits;
}

StringRef phaseOf(const Variant &variant) {
  return variant.roundRows ? rounds::verifyPhase : variant.isDecode ? "decode" : "prefill";
}

} // namespace

DecoderEntryPoint::DecoderEntryPoint(KernelTable &kernels, func::FuncOp function, StringRef suffix)
    : EntryPointBuilder(kernels, function.getLoc(), nameOfEntry(function, suffix),
                        llm::rankOf(function)),
      function(function), tokens(dimension(batch::tokens)), sequences(dimension(batch::sequences)),
      outputs(dimension(batch::outputs)), sequenceTokens(dimension(batch::sequenceTokens)) {
  Builder types(function);
  Type integers = bufferOf(types.getI32Type());
  tokenRows =
      input(batch::tokenRows, types.getType<TokenRowsType>(), tokens * sizeof(batch::TokenRow));
  sequenceStarts = input(batch::sequenceStarts, integers, (sequences + 1) * sizeof(int32_t));
  outputRows = input(batch::outputRows, integers, outputs * sizeof(int32_t));
  if (!suffix.empty() || function.getName() == llm::followerName)
    return;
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
        pageBytes = std::max(pageBytes, placement.getOffset() + cache.getType().getPageBytes());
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

Value DecoderEntryPoint::taps(int64_t rowBytes) {
  return inputOnce(rounds::taps, Builder(op).getF32Type(), [&] {
    uint64_t count = 0;
    kernels.module.walk([&](llm::TapOp tap) { count = std::max(count, tap.getIndex() + 1); });
    return tokens * static_cast<int64_t>(count) * rowBytes;
  });
}

Value DecoderEntryPoint::remembered(int64_t width) {
  return inputOnce(rounds::remembered, Builder(op).getF32Type(), [&] {
    return dimension(batch::states) * dev::rememberedRows * width * sizeof(float);
  });
}

Value DecoderEntryPoint::log(int64_t rowBytes) {
  return inputOnce(rounds::log, Builder(op).getI8Type(),
                   [&] { return dimension(rounds::roundTokens) * rowBytes; });
}

Value DecoderEntryPoint::kept() {
  return inputOnce(rounds::kept, Builder(op).getI32Type(),
                   [&] { return sequences * sizeof(int32_t); });
}

Dim DecoderEntryPoint::pages(int64_t group) {
  return dimension((batch::pagesPrefix + Twine(group)).str());
}

int64_t DecoderEntryPoint::pagesPerSequence() {
  return batch::pagesPerSequence(llm::contextLength(function), llm::pageTokens);
}

LlmProgram::LlmProgram(DecoderEntryPoint &decoder, const Variant &variant)
    : ProgramBuilder(decoder, variant.name, limitsOf(variant, decoder), phaseOf(variant)),
      decoder(decoder), kind(variant) {
  if (decoder.logits)
    setBuffer(decoder.function.front().getTerminator()->getOperand(0), decoder.logits);
  // The kernel that computes a tapped value stores it where the follower reads it.
  for (auto source : decoder.function.getOps<llm::TapOp>())
    setBuffer(source.getInput(), tap(source.getIndex(), source.getInput().getType()));
  for (auto reader : decoder.function.getOps<llm::TappedOp>())
    setBuffer(reader, tap(reader.getIndex(), reader.getType()));
}

Value LlmProgram::tap(int64_t index, Type rows) {
  int64_t rowBytes = llvm::alignTo(llm::rowBytes(rows), scratchAlignment);
  return view(decoder.taps(rowBytes), bufferOf(Float32Type::get(rows.getContext())),
              decoder.tokens * index * rowBytes);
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

/// The weight as the decoder on a drafter's GPU has it. Null if that has none of this name.
static llm::WeightOp findInDecoder(func::FuncOp drafter, StringRef name) {
  for (auto rank : drafter->getParentOfType<ModuleOp>().getOps<func::FuncOp>())
    if (!llm::isDraftFunction(rank) && llm::rankOf(rank) == llm::rankOf(drafter))
      for (auto weight : rank.getOps<llm::WeightOp>())
        if (weight.getName() == name)
          return weight;
  return {};
}

/// Tiles lie row after row, so the first rows of a quantized matrix need no copy of their own.
static bool isStartOf(llm::WeightOp part, llm::WeightOp whole) {
  ArrayAttr views = part.getViewsAttr();
  auto rows = views && views.size() == 1 ? dyn_cast<llm::PartAttr>(views[0]) : nullptr;
  return whole && rows && rows.getAxis() == 0 && rows.getRanges().size() == 2 &&
         rows.getRanges()[0] == 0 && rows.getRanges()[1] % matrixSize == 0 &&
         whole.getType().getFormat() == part.getType().getFormat();
}

Value LlmProgram::matrix(Value value, ArrayRef<int64_t> shape) {
  auto source = value.getDefiningOp<llm::WeightOp>();
  if (llm::isOfDrafter(source)) {
    // A drafter shares the model's embeddings and output matrix, in the form that the model has.
    llm::WeightOp own =
        findInDecoder(decoder.function, source.getSource().value_or(source.getName()));
    if (own && !source.getSource() && llvm::none_of(value.getUses(), isMultiplied))
      return matrix(own, shape);
    if (isStartOf(source, own) && source.getType().isQuantized() && !activations.isF16()) {
      Value whole = matrix(own);
      if (!cast<MatrixType>(whole.getType()).getScaled())
        return view(whole, MatrixType::get(source.getContext(), source.getType(), false), dim(0));
    }
  }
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
