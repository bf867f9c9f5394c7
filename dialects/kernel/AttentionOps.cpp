// What the ops of AttentionOps.td require, and the device code that they stand for.
#include "dialects/kernel/KernelDialect.h"

#include <mlir/IR/Matchers.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

LogicalResult verifyHook(Operation *op, StringRef name, Region &region, TypeRange arguments,
                         TypeRange results) {
  auto yield = region.front().empty() ? nullptr : dyn_cast<YieldOp>(region.front().back());
  if (!llvm::equal(region.getArgumentTypes(), arguments) || !yield ||
      !llvm::equal(yield.getOperandTypes(), results))
    return op->emitOpError() << "needs a `" << name << "` region of type "
                             << FunctionType::get(op->getContext(), arguments, results);
  return success();
}

ValueRange yieldedBy(Region &region) {
  return region.front().empty() ? ValueRange() : region.front().back().getOperands();
}

std::string spellingOf(AttentionShapeAttr shape) {
  return instance("AttentionShape",
                  {shape.getQueryWaves(), shape.getDimWaves(), shape.getKeySlice(),
                   shape.getValueSlice(), shape.getSharedTile(), shape.getByteScores()});
}

bool takesStrip(Region &region) {
  return region.getNumArguments() == 1 && isa<StripType>(region.getArgumentTypes()[0]);
}

/// A wave merges one head, and holds it in one run.
LogicalResult verifyMergedHead(Operation *op, StripType strip, SplitType split) {
  TargetAttr target = targetOf(op);
  if (!target || strip.getThreads() != target.getWaveSize() ||
      strip.getWidth() > strip.getThreads() * strip.getRun() ||
      strip.getHeads() != split.getKeyHeads() * split.getSharing())
    return op->emitOpError() << "needs a strip that is one wave and one run, of a head of "
                             << split;
  return success();
}

/// The type in which a tensor is stored, if its region only reads it. Such loads are issued early.
std::string storedTypeOf(Region &region) {
  auto read = yieldedBy(region).front().getDefiningOp<ReadOp>();
  return read ? deviceType(read.getBuffer().getType()) : instance("Computed");
}

/// Three values make a range.
Value packRanges(Emitter &emitter, ValueRange bounds) {
  SmallVector<Value> ranges;
  for (size_t first = 0; first < bounds.size(); first += 3)
    ranges.push_back(emitter.compute("dev::keyRange", bounds.slice(first, 3)));
  return emitter.compute("dev::keyRanges", ranges);
}

} // namespace

int64_t AttentionShapeAttr::getQueries() const { return getQueryWaves() * matrixSize; }

/// As in MatrixProducts.h and FloatProducts.h of the device library, with their widest padding.
/// `dev::attention` checks it.
int64_t AttentionShapeAttr::getLdsBytes(bool inFloats) const {
  constexpr int64_t octet = 8, padding = 16;
  int64_t valueDim = llvm::alignTo(getValueDim(), llm::blockElements);
  auto rowBytes = [&](int64_t dim) { return dim * (inFloats ? 4 : 2) + padding; };
  int64_t keys = llm::pageTokens * rowBytes(getKeyDim());
  int64_t values = inFloats ? llm::pageTokens * rowBytes(valueDim)
                            : 2 * padding * (llvm::alignTo(valueDim / octet * 17, 8) + 4);
  int64_t tiles = getSharedTile() ? std::max(keys, values) : keys + values;
  int64_t scores = getDimWaves() > 1 ? getWaves() * llm::pageTokens * matrixSize : 0;
  return (inFloats ? tiles + getQueries() * rowBytes(getKeyDim())
                   : std::max(tiles, getQueries() * (rowBytes(getKeyDim()) + padding))) +
         scores * sizeof(float);
}

LogicalResult AttentionSourceType::verify(function_ref<InFlightDiagnostic()> emitError,
                                          AttentionShapeAttr shape, Type element) {
  if (!element.isF16() && !element.isBF16() && !element.isF32())
    return emitError() << "attention multiplies f16, bf16 or f32, not " << element;
  if (std::min({shape.getQueryWaves(), shape.getDimWaves(), shape.getKeySlice(),
                shape.getValueSlice()}) < 1)
    return emitError() << "attention needs waves and slices of at least 1";
  if (shape.getKeySlice() % llm::blockElements != 0 ||
      shape.getValueSlice() % (shape.getDimWaves() == 1 ? matrixSize : llm::blockElements) != 0)
    return emitError() << "attention needs slices of whole blocks; the values of a lone wave may "
                          "end in half a block";
  return success();
}

LogicalResult FindSplitOp::verify() {
  if (getEarlierKeys() && !getType().getOneToken())
    return emitOpError("can leave out a row's own key only where every row is a sequence");
  if (!getStrip())
    return success();
  if (getType().getOneToken())
    return emitOpError("cannot look for a strip where every row is a sequence");
  return verifyMergedHead(*this, getStrip().getType(), getType());
}

LogicalResult CombineOp::verify() {
  StripType strip = getLayout().getType();
  SplitType split = getSplit().getType();
  if (getType() != TileType::get(getContext(), strip, Float32Type::get(getContext())) ||
      getPartials().getType() != PartialsType::get(getContext(), split.getRows(), strip.getWidth()))
    return emitOpError() << "cannot merge " << getPartials().getType() << " into " << getType();
  return verifyMergedHead(*this, strip, split);
}

LogicalResult LastSplitOp::verifyRegions() {
  if (!getSplit().getType().getOneToken() || !takesStrip(getRegion()))
    return emitOpError("needs every row to be a sequence, and a region that takes a strip");
  return verifyMergedHead(*this, cast<StripType>(getRegion().getArgumentTypes()[0]),
                          getSplit().getType());
}

LogicalResult PagedSourceOp::verifyRegions() {
  AttentionShapeAttr shape = getType().getShape();
  int64_t dim = getPool().getType().getCache().getDim();
  if (std::min(shape.getKeyDim(), shape.getValueDim()) < dim)
    return emitOpError() << "needs slices that cover its head of " << dim;
  SplitType split = getSplit().getType();
  if (split.getQueries() != shape.getQueries() ||
      getPartials().getType() != PartialsType::get(getContext(), split.getRows(), dim))
    return emitOpError("needs a split and partials that fit its tiles of queries");
  if (!split.getOneToken() && !getAppend().empty())
    return emitOpError("cannot append in prefill");
  TypeRange output(getOutput());
  if (!output.empty() &&
      (output.size() != 2 || !isa<BufferType>(output[0]) || !output[1].isInteger()))
    return emitOpError("needs a buffer as its output, and then whether to use it");
  if (!takesStrip(getQueries()) || (!getAppend().empty() && !takesStrip(getAppend())))
    return emitOpError("needs `queries` and `append` regions that take a strip");
  Type strip = getQueries().getArgumentTypes()[0];
  return verifyHook(*this, "queries", getQueries(), strip,
                    TileType::get(getContext(), strip, Float32Type::get(getContext())));
}

void PagedSourceOp::emit(Emitter &emitter) {
  std::string shape = spellingOf(getType().getShape());
  if (!getAppend().empty())
    emitter.call(instance("appendInDecode", {getAppend().getArgumentTypes()[0]}),
                 {emitter.hook(getAppend()), getSplit()});
  SmallVector<Value> arguments = {emitter.hook(getQueries())};
  llvm::append_range(arguments, getOperands());
  std::string function = namesake(*this, {shape, getQueries().getArgumentTypes()[0]});
  emitter.define(getResult(), emitter.compute(function, arguments));
}

LogicalResult TensorSourceOp::verifyRegions() {
  AttentionShapeAttr shape = getType().getShape();
  if (shape.getSplits() != 1 || shape.getByteScores())
    return emitOpError("has neither splits nor byte scores");
  Type i32 = IntegerType::get(getContext(), 32), f32 = Float32Type::get(getContext());
  SmallVector<Type> place(4, i32), withResult = place;
  withResult.push_back(f32);
  // An epilogue may change the type.
  ValueRange yielded = yieldedBy(getEpilogue());
  Type stored = yielded.empty() ? f32 : yielded.front().getType();
  return failure(failed(verifyHook(*this, "queries", getQueries(), place, f32)) ||
                 failed(verifyHook(*this, "keys", getKeys(), place, f32)) ||
                 failed(verifyHook(*this, "values", getValues(), place, f32)) ||
                 failed(verifyHook(*this, "key_count", getKeyCount(), i32, i32)) ||
                 failed(verifyHook(*this, "first_position", getFirstPosition(), i32, i32)) ||
                 failed(verifyHook(*this, "epilogue", getEpilogue(), withResult, stored)));
}

void TensorSourceOp::emit(Emitter &emitter) {
  AttentionShapeAttr shape = getType().getShape();
  APInt keySize;
  bool inChunks =
      !matchPattern(getKeySize(), m_ConstantInt(&keySize)) || keySize.sgt(shape.getKeyDim());
  emitter.callFor(*this, namesake(*this, {spellingOf(shape), getHeadsPerKeyHead(), inChunks,
                                          getType().getElement(), storedTypeOf(getQueries()),
                                          storedTypeOf(getKeys()), storedTypeOf(getValues())}));
}

LogicalResult AttentionOp::verifyRegions() {
  Builder builder(getContext());
  Type i32 = builder.getI32Type(), i1 = builder.getI1Type(), f32 = builder.getF32Type();
  SmallVector<Type> query(queryFields, i32), withKey(queryFields + 1, i32), withProduct = withKey;
  withProduct.push_back(f32);
  SmallVector<Type> ranges;
  do
    ranges.append({i32, i32, i1});
  while (ranges.size() < yieldedBy(getRanges()).size());
  return failure(failed(verifyHook(*this, "ranges", getRanges(), query, ranges)) ||
                 failed(verifyHook(*this, "visible", getVisible(), withKey, i1)) ||
                 failed(verifyHook(*this, "score", getScore(), withProduct, f32)) ||
                 failed(verifyHook(*this, "sink", getSink(), i32, f32)));
}

void AttentionOp::emit(Emitter &emitter) {
  emitter.call(namesake(*this, {getLdsBytes()}),
               {emitter.hook(getRanges(), packRanges), emitter.hook(getVisible()),
                emitter.hook(getScore()), emitter.hook(getSink()), getSource()});
}

} // namespace ingot::kernel
