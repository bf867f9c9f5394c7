// Verifiers, folders and interface methods of the `llm` dialect's ops.
#include "dialects/llm/LlmDialect.h"
#include "dialects/llm/Mask.h"

#include <cmath>

using namespace mlir;

namespace ingot::llm {
namespace {

LogicalResult verifyTokenRows(Operation *op, ValueRange tensors) {
  for (Value tensor : tensors)
    if (tensor && hasOutputRows(tensor.getType()))
      return op->emitOpError("needs a row for every token, but an operand has only output rows");
  return success();
}

LogicalResult verifyResult(Operation *op, Type expected) {
  if (Type found = op->getResult(0).getType(); found != expected)
    return op->emitOpError() << "gives " << expected << ", not " << found;
  return success();
}

LogicalResult verifyVector(Operation *op, StoredType weight, int64_t size) {
  if (weight.getShape() != ArrayRef(size))
    return op->emitOpError() << "needs a vector of " << size << " weights, but got " << weight;
  return success();
}

/// A weight that gives each element of the op's result a value.
LogicalResult verifyColumns(Operation *op, Value weight) {
  if (!weight)
    return success();
  auto stored = cast<StoredType>(weight.getType());
  ArrayRef<int64_t> row = cast<ShapedType>(op->getResult(0).getType()).getShape().drop_front();
  return stored.getShape() == row ? success() : verifyVector(op, stored, row.back());
}

LogicalResult verifyEpsilon(Operation *op, const APFloat &epsilon) {
  if (!epsilon.isFinite() || epsilon.isNegative())
    return op->emitOpError("needs an epsilon that is finite and not negative");
  return success();
}

LogicalResult verifyTable(Operation *op, StoredType table) {
  if (table.getShape().size() != 2)
    return op->emitOpError("needs a matrix as its table");
  return verifyResult(op, RankedTensorType::get({ShapedType::kDynamic, table.getShape()[1]},
                                                Float32Type::get(op->getContext())));
}

LogicalResult verifyYield(Operation *op) {
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  SmallVector<Type> expected(op->getResultTypes());
  if (isa<ElementwiseOp>(op))
    expected[0] = cast<ShapedType>(expected[0]).getElementType();
  if (!yield || !llvm::equal(yield.getOperandTypes(), expected))
    return op->emitOpError() << "must end in an llm.yield of " << expected;
  return success();
}

Type scalarOf(Type input) {
  if (isa<StoredType>(input))
    return Float32Type::get(input.getContext());
  return cast<ShapedType>(input).getElementType();
}

bool isSupportedScalarOp(Operation &op) {
  auto allTypes = [&](auto predicate) {
    return llvm::all_of(op.getOperandTypes(), predicate) &&
           llvm::all_of(op.getResultTypes(), predicate);
  };
  if (isa<arith::ConstantOp, arith::SelectOp, arith::ExtFOp, arith::TruncFOp, YieldOp>(op))
    return !op.hasAttr("roundingmode") && allTypes([](Type type) {
      return type.isSignlessInteger(1) ||
             isa<Float32Type, Float16Type, BFloat16Type, Float8E4M3FNType, Float8E4M3FNUZType,
                 Float8E5M2Type, Float8E5M2FNUZType>(type);
    });
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return op.getResult(0).getType().isSignlessInteger(1);
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp,
             arith::MaxNumFOp, arith::MinNumFOp, arith::CmpFOp, math::AbsFOp, math::ExpOp,
             math::ErfOp, math::LogOp, math::Log1pOp, math::SqrtOp, math::RsqrtOp, math::TanhOp>(
             op) &&
         op.getOperand(0).getType().isF32();
}

bool isPositive(const APFloat &value) { return value.isFiniteNonZero() && !value.isNegative(); }

} // namespace

CacheOp findCache(Value cache) {
  while (Operation *op = cache.getDefiningOp()) {
    if (auto append = dyn_cast<AppendOp>(op))
      cache = append.getCache();
    else if (auto fusion = dyn_cast<FusionOp>(op))
      cache = fusion.getBody()->back().getOperand(cast<OpResult>(cache).getResultNumber());
    else
      return dyn_cast<CacheOp>(op);
  }
  return {};
}

LogicalResult EmbeddingOp::verify() { return verifyTable(*this, getTable().getType()); }

LogicalResult EmbeddingShareOp::verify() { return verifyTable(*this, getTable().getType()); }

LogicalResult ImageRowsOp::verify() { return verifyTokenRows(*this, getInput()); }

LogicalResult PositionEmbeddingOp::verify() {
  int64_t positions = getTable().getType().getShape().front();
  if (positions < contextLength(*this))
    return emitOpError() << "has a table of " << positions << " positions, but the context has "
                         << contextLength(*this);
  return verifyTable(*this, getTable().getType());
}

bool RmsNormOp::canBeEpilogue() { return true; }

LogicalResult RmsNormOp::verify() {
  return failure(failed(verifyEpsilon(*this, getEpsilon())) ||
                 failed(verifyColumns(*this, getWeight())));
}

bool LayerNormOp::canBeEpilogue() { return true; }

LogicalResult LayerNormOp::verify() {
  return failure(failed(verifyEpsilon(*this, getEpsilon())) ||
                 failed(verifyColumns(*this, getWeight())) ||
                 failed(verifyColumns(*this, getBias())));
}

bool LinearOp::takesTile(OpOperand &) { return true; }

bool LinearOp::takesEpilogue() { return true; }

SmallVector<TypedValue<StoredType>> LinearOp::getMatrices() { return {getWeight()}; }

LogicalResult LinearOp::verify() {
  ArrayRef<int64_t> shape = getWeight().getType().getShape();
  int64_t inputs = rowWidth(getInput().getType());
  if (shape.size() != 2 || shape[1] != inputs)
    return emitOpError() << "needs a matrix with rows of " << inputs << " weights, but got "
                         << getWeight().getType();
  return verifyResult(*this, withRowShape(getInput().getType(), shape[0]));
}

LogicalResult ReshapeOp::verify() {
  if (rowWidth(getInput().getType()) != rowWidth(getType()))
    return emitOpError() << "turns rows of " << rowWidth(getInput().getType())
                         << " elements into rows of " << rowWidth(getType());
  return verifyResult(*this, withRowShape(getInput().getType(), getType().getShape().drop_front()));
}

bool SliceOp::takesTile(OpOperand &) { return false; }

LogicalResult SliceOp::verify() {
  int64_t offset = getOffsetAttr().getInt(), stride = getStrideAttr().getInt();
  int64_t width = getType().getShape().back(), heads = rowWidth(getType()) / width;
  int64_t available = rowWidth(getInput().getType());
  if (offset < 0 || offset > available || stride < 0 || stride > available ||
      offset + (heads - 1) * stride + width > available)
    return emitOpError() << "reaches outside its input's rows of " << available << " elements";
  return verifyResult(*this, withRowShape(getInput().getType(), getType().getShape().drop_front()));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto earlier = getInput().getDefiningOp<ReshapeOp>();
  if (!earlier)
    return {};
  getInputMutable().assign(earlier.getInput());
  return getResult();
}

SmallVector<double> RopeOp::getFrequencies() {
  SmallVector<double> frequencies;
  for (uint64_t pair = 0; pair < getDims() / 2; ++pair) {
    double divisor = getFactor().convertToDouble() * (getDivisors() ? (*getDivisors())[pair] : 1);
    frequencies.push_back(std::pow(getBase().convertToDouble(), -2.0 * pair / getDims()) / divisor);
  }
  return frequencies;
}

LogicalResult RopeOp::verify() {
  uint64_t dim = getType().getDimSize(2);
  if (getDims() < 2 || getDims() > dim || getDims() % 2 != 0)
    return emitOpError() << "needs an even number of dims from 2 to the head size " << dim
                         << ", but got " << getDimsAttr().getInt();
  ArrayRef<float> divisors = getDivisors().value_or(ArrayRef<float>());
  if (getDivisors() && divisors.size() != getDims() / 2)
    return emitOpError() << "needs " << getDims() / 2 << " divisors, but got " << divisors.size();
  if (!isPositive(getBase()) || !isPositive(getFactor()) ||
      !llvm::all_of(divisors, [](float divisor) { return divisor > 0; }))
    return emitOpError("needs a positive base, factor and divisors");
  if (!isPositive(getAmplitude()))
    return emitOpError("needs a positive amplitude");
  return verifyTokenRows(*this, getInput());
}

LogicalResult HadamardOp::verify() {
  if (!llvm::isPowerOf2_64(getSize()) || getType().getShape().back() % getSize() != 0)
    return emitOpError() << "needs a power of two that divides " << getType().getShape().back()
                         << ", but got " << getSizeAttr().getInt();
  return success();
}

void ElementwiseOp::build(OpBuilder &builder, OperationState &state, Type result, ValueRange inputs,
                          function_ref<Value(OpBuilder &, Location, ValueRange)> body) {
  build(builder, state, result, inputs);
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(state.regions.front().get());
  for (Type input : inputs.getTypes())
    block->addArgument(scalarOf(input), state.location);
  YieldOp::create(builder, state.location, body(builder, state.location, block->getArguments()));
}

bool ElementwiseOp::canBeEpilogue() { return true; }

LogicalResult ElementwiseOp::verify() {
  if (llvm::none_of(getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return emitOpError("needs at least one tensor");
  for (Value operand : getInputs()) {
    Type input = operand.getType();
    if (isa<StoredType>(input)) {
      if (failed(verifyColumns(*this, operand)))
        return failure();
    } else if (cast<RankedTensorType>(input).clone(getType().getElementType()) != getType()) {
      return emitOpError() << "cannot combine " << input << " into " << getType();
    }
  }
  SmallVector<Type> scalars = llvm::map_to_vector(getOperandTypes(), scalarOf);
  if (!llvm::equal(getBody()->getArgumentTypes(), scalars))
    return emitOpError() << "needs a region with arguments " << scalars;
  return verifyYield(*this);
}

LogicalResult verifyScalarOps(Block &block) {
  for (Operation &op : block)
    if (!isSupportedScalarOp(op))
      return op.emitOpError() << "is not supported inside "
                              << block.getParentOp()->getName().getStringRef()
                              << " with these types";
  return success();
}

LogicalResult ElementwiseOp::verifyRegions() { return verifyScalarOps(*getBody()); }

LogicalResult CacheOp::verify() {
  if (getName() && llvm::all_of(getResult().getUsers(), llvm::IsaPred<AttentionOp>))
    return success();
  // Pages are updated in place, so no op may see the cache as it was before the append.
  if (!getResult().use_empty() &&
      (!getResult().hasOneUse() || !isa<AppendOp>(*getResult().user_begin())))
    return emitOpError("must be used by one llm.append alone");
  return success();
}

LogicalResult AppendOp::verify() {
  CacheType cache = getType();
  if (getKeys().getType().getShape().drop_front() != ArrayRef{cache.getHeads(), cache.getDim()})
    return emitOpError() << "cannot put " << getKeys().getType() << " into " << cache;
  if (Operation *source = getCache().getDefiningOp(); source && !isa<CacheOp>(source))
    return emitOpError("appends twice to one cache");
  return verifyTokenRows(*this, getKeys());
}

bool AttentionOp::takesTile(OpOperand &operand) { return &operand == &getQueriesMutable(); }

LogicalResult AttentionOp::verify() {
  CacheType cache = getCache().getType();
  int64_t heads = getType().getDimSize(1);
  if (getType().getDimSize(2) != cache.getDim())
    return emitOpError() << "has queries of size " << getType().getDimSize(2)
                         << " but keys of size " << cache.getDim();
  if (heads % cache.getHeads() != 0)
    return emitOpError() << "cannot share " << cache.getHeads() << " KV heads evenly among "
                         << heads << " query heads";
  if (getMask().contains(MaskKind::Tensor) != (getVisible() != nullptr))
    return emitOpError("needs a `visible` operand if and only if its mask has a `tensor` term");
  if (!toClauses(getMask()))
    return emitOpError() << "has a mask that expands to more than " << maxClauses
                         << " alternatives";
  if (getBias() && getBias().getType().getRank() == 3 && getBias().getType().getDimSize(1) != heads)
    return emitOpError() << "has " << heads << " query heads but a bias for "
                         << getBias().getType().getDimSize(1);
  for (Value operand : {Value(getVisible()), Value(getBias())}) {
    if (!operand)
      continue;
    int64_t keys = cast<ShapedType>(operand.getType()).getShape().back();
    if (keys < contextLength(*this))
      return emitOpError() << "has an operand that covers " << keys << " keys, but the context has "
                           << contextLength(*this);
  }
  if (getSinks() && failed(verifyVector(*this, getSinks().getType(), heads)))
    return failure();
  return verifyTokenRows(*this, {getQueries(), getVisible(), getBias()});
}

OpFoldResult AttentionOp::fold(FoldAdaptor) {
  MaskAttr simpler = simplify(getMask());
  if (simpler == getMask())
    return {};
  setMaskAttr(simpler);
  if (!simpler.contains(MaskKind::Tensor))
    getVisibleMutable().clear();
  return getResult();
}

bool OutputRowsOp::takesTile(OpOperand &) { return false; }

LogicalResult OutputRowsOp::verify() {
  RankedTensorType input = getInput().getType();
  if (failed(verifyTokenRows(*this, getInput())))
    return failure();
  return verifyResult(*this, input.cloneWithEncoding(OutputsAttr::get(getContext())));
}

LogicalResult CheckpointOp::verify() { return verifyTokenRows(*this, getInput()); }

Operation *FusionOp::getCore() {
  auto core = llvm::find_if(*getBody(), llvm::IsaPred<CoreOpInterface>);
  return core == getBody()->end() ? nullptr : &*core;
}

StringRef FusionOp::kindAround(Operation *core) {
  return core ? core->getName().stripDialect() : "rows";
}

LogicalResult FusionOp::verify() {
  if (StringRef kind = kindAround(getCore()); getKind() != kind)
    return emitOpError() << "is of the kind " << kind << ", not " << getKind();
  return verifyYield(*this);
}

} // namespace ingot::llm
