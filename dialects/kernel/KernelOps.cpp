// Verifiers of the `kernel` dialect's ops, which reject what the target cannot run.
#include "dialects/kernel/KernelDialect.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// A tile lives in registers.
constexpr int64_t maxElementsPerThread = 128;

int64_t waveSizeOf(Operation *op) {
  // A missing target is reported by the kernel's own verifier.
  TargetAttr target = targetOf(op);
  return target ? target.getWaveSize() : 32;
}

LogicalResult verifyTile(Operation *op, Type tile, Type layout, Type element) {
  if (Type expected = TileType::get(op->getContext(), layout, element); tile != expected)
    return op->emitOpError() << "needs " << expected << ", but has " << tile;
  return success();
}

LogicalResult verifyFloats(Operation *op, Type tile, Type layout) {
  return verifyTile(op, tile, layout, Float32Type::get(op->getContext()));
}

FailureOr<StripType> stripOf(Operation *op, TileType tile) {
  auto strip = dyn_cast<StripType>(tile.getLayout());
  if (!strip)
    return op->emitOpError("needs a whole row or head, which only a strip holds");
  return strip;
}

template <class Op>
LogicalResult verifyEmbed(Op op) {
  llm::StoredType table = op.getTable().getType().getWeight();
  StripType strip = op.getLayout().getType();
  if (table.getShape().drop_front() != ArrayRef(strip.getWidth()))
    return op.emitOpError() << "cannot read a row of " << table << " into " << strip;
  return verifyFloats(op, op.getType(), strip);
}

LogicalResult verifyElement(Operation *op, ActivationsType activations) {
  Type element = activations.getElement();
  if (!element.isSignlessInteger(8) && !element.isF16() && !element.isBF16())
    return op->emitOpError() << "needs activations of i8, f16 or bf16, but has " << element;
  return success();
}

/// The width of the rows that a layout covers, and the most elements that can share a scale in it.
std::pair<int64_t, int64_t> roundingLimits(Type layout) {
  using Limits = std::pair<int64_t, int64_t>;
  return TypeSwitch<Type, Limits>(layout)
      .Case([](StripType strip) {
        int64_t row = strip.getHeads() * strip.getWidth();
        return Limits(row, strip.getHeads() == 1 ? llm::maxWidth : strip.getWidth());
      })
      .Case([](MatVecType matVec) { return Limits(matVec.getWidth(), matVec.getRows()); })
      .Case([](ThinType thin) { return Limits(thin.getWidth(), 2 * matrixSize); })
      .Default(Limits(0, 0));
}

LogicalResult verifyActivations(Operation *op, TileType tile, ActivationsType activations,
                                Value squares = {}) {
  auto [width, group] = roundingLimits(tile.getLayout());
  if (width != activations.getWidth() ||
      group % (activations.getGroup() == 0 ? llm::maxWidth : activations.getGroup()) != 0)
    return op->emitOpError() << "cannot round " << tile.getLayout() << " to " << activations;
  if (activations.getNormed() != (squares && squares.getType() == tile))
    return op->emitOpError("needs a tile of squares for a normed row, and for no other");
  return verifyElement(op, activations);
}

} // namespace

int64_t FuncOp::getLdsBytes() {
  int64_t own = 0, reused = 0;
  walk([&](DeviceOp op) {
    if (op.getInfo().reusesLds)
      reused = std::max(reused, op.getLdsBytes());
    else
      own += op.getLdsBytes();
  });
  return own + reused;
}

void FuncOp::getAsmBlockArgumentNames(Region &region, OpAsmSetValueNameFn setName) {
  nameParameters(region, setName);
}

LogicalResult FuncOp::verifyRegions() {
  TargetAttr target = targetOf(*this);
  if (!target)
    return emitOpError("needs a module with a kernel.target");
  if (target.getWaveSize() != 32 && target.getWaveSize() != 64)
    return emitOpError() << "needs waves of 32 or 64, but " << target.getName() << " has "
                         << target.getWaveSize();
  int64_t threads = getThreads();
  if (threads < 1 || threads > maxThreads || threads % target.getWaveSize() != 0)
    return emitOpError() << "has " << threads << " threads, but " << target.getName()
                         << " runs whole waves of " << target.getWaveSize() << ", up to "
                         << maxThreads;
  if (getLdsBytes() > target.getLdsBytes())
    return emitOpError() << "needs " << getLdsBytes() << " bytes of LDS, but " << target.getName()
                         << " has " << target.getLdsBytes();
  return success();
}

LogicalResult JoinPartsOp::verify() {
  if (getTiles().empty() || getTiles().getTypes() != getResultTypes() ||
      !llvm::all_equal(getResultTypes()))
    return emitOpError("needs tiles and results of one type");
  auto layout = dyn_cast<ThinType>(cast<TileType>(getType(0)).getLayout());
  if (!layout || layout.getFirstGroup() + layout.getGroups() > dev::mostPartedGroups)
    return emitOpError() << "needs a thin layout of at most " << dev::mostPartedGroups
                         << " workgroups along the outputs";
  return success();
}

LogicalResult PlaceOp::verify() {
  auto kernel = (*this)->getParentOfType<FuncOp>();
  if (!kernel)
    return emitOpError("must be inside a kernel");
  if (isa<MatMulType, ThinType>(getType()) && !getRows())
    return emitOpError("needs the number of rows for a matmul");
  int64_t threads = kernel.getThreads();
  auto strip = dyn_cast<StripType>(getType());
  if (!strip) {
    int64_t waves = TypeSwitch<Type, int64_t>(getType()).Case<MatVecType, MatMulType, ThinType>(
        [](auto layout) { return layout.getWaves(); });
    if (waves * waveSizeOf(*this) != threads)
      return emitOpError() << "lays out " << waves << " waves in a kernel of " << threads
                           << " threads";
    return success();
  }
  bool inWave = llvm::isPowerOf2_64(strip.getThreads()) && strip.getThreads() <= waveSizeOf(*this);
  if (!inWave && strip.getThreads() != threads)
    return emitOpError(
        "needs a strip that is a power of two within a wave, or the whole workgroup");
  if (strip.getWidth() > strip.getThreads() * maxElementsPerThread)
    return emitOpError() << "cannot hold a row of " << strip.getWidth()
                         << " elements in registers; the limit is "
                         << strip.getThreads() * maxElementsPerThread;
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyTile(*this, getType(), getLayout().getType(), getBuffer().getType().getElement());
}

LogicalResult BroadcastOp::verify() {
  return verifyTile(*this, getType(), getLayout().getType(), getBuffer().getType().getElement());
}

LogicalResult GatherOp::verify() { return verifyFloats(*this, getType(), getLayout().getType()); }
LogicalResult SliceOp::verify() { return verifyFloats(*this, getType(), getLayout().getType()); }

LogicalResult BroadcastHeadsOp::verify() {
  return verifyFloats(*this, getType(), getLayout().getType());
}

LogicalResult EmbedOp::verify() { return verifyEmbed(*this); }
LogicalResult EmbedPositionOp::verify() { return verifyEmbed(*this); }

LogicalResult EmbedShareOp::verify() { return verifyEmbed(*this); }
LogicalResult ImageRowsOp::verify() { return stripOf(*this, getType()); }

LogicalResult StoreOnceOp::verify() {
  TileType tile = getTile().getType();
  if (failed(stripOf(*this, tile)))
    return failure();
  return verifyTile(*this, tile, tile.getLayout(), getBuffer().getType().getElement());
}

LogicalResult StoreOp::verify() {
  TileType tile = getTile().getType();
  return verifyTile(*this, tile, tile.getLayout(), getBuffer().getType().getElement());
}

LogicalResult MapOp::verify() {
  if (getInputs().empty() || getInputs().size() != getBody()->getNumArguments())
    return emitOpError("needs a tile for each of its region's arguments, and at least one");
  for (auto [tile, scalar] : llvm::zip(getOperandTypes(), getBody()->getArgumentTypes()))
    if (failed(verifyTile(*this, tile, getType().getLayout(), scalar)))
      return failure();
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), ArrayRef(getType().getElement())))
    return emitOpError() << "must end in a kernel.yield of " << getType().getElement();
  return success();
}

LogicalResult SumStripOp::verify() { return stripOf(*this, getType()); }
LogicalResult CenterOp::verify() { return stripOf(*this, getType()); }
LogicalResult RmsNormOp::verify() { return stripOf(*this, getType()); }

LogicalResult HadamardOp::verify() {
  FailureOr<StripType> strip = stripOf(*this, getType());
  if (failed(strip))
    return failure();
  if (!llvm::isPowerOf2_64(getSize()) || strip->getWidth() % getSize() != 0)
    return emitOpError() << "needs a power of two that divides " << strip->getWidth();
  int64_t inWave = strip->getRun() * std::min(strip->getThreads(), waveSizeOf(*this));
  if (static_cast<int64_t>(getSize()) > inWave)
    return emitOpError() << "of size " << getSize() << " does not fit the " << inWave
                         << " consecutive elements that a wave holds";
  return success();
}

LogicalResult RopeOp::verify() {
  FailureOr<StripType> strip = stripOf(*this, getType());
  if (failed(strip))
    return failure();
  if (strip->getThreads() > waveSizeOf(*this) ||
      strip->getWidth() > strip->getThreads() * strip->getRun())
    return emitOpError() << "needs its head of " << strip->getWidth() << " elements in one wave";
  return success();
}

LogicalResult StoreActivationsOp::verify() {
  return verifyActivations(*this, getTile().getType(), getBuffer().getType(), getSquares());
}

LogicalResult ShareActivationsOp::verify() {
  return verifyActivations(*this, getTile().getType(), getType());
}

LogicalResult ProductOp::verify() {
  if (getMatrices().empty() || getMatrices().size() != getNumResults())
    return emitOpError("needs one result for each matrix");
  ActivationsType activations = getActivations().getType();
  Type element = activations.getElement(), layout = getLayout().getType();
  bool fits =
      isa<MatMulType>(layout)
          ? activations == ActivationsType::get(getContext(), element, activations.getWidth())
          : isa<MatVecType>(layout) || activations.getGroup() == llm::blockElements;
  if (!fits)
    return emitOpError() << "cannot read " << activations << " in " << layout;
  for (auto [matrix, result] : llvm::zip(getMatrices().getTypes(), getResultTypes())) {
    llm::StoredType weight = cast<MatrixType>(matrix).getWeight();
    bool sameFloat = (weight.getFormat() == WeightType::F16 && element.isF16()) ||
                     (weight.getFormat() == WeightType::BF16 && element.isBF16());
    if (weight.getShape().drop_front() != ArrayRef(getActivations().getType().getWidth()) ||
        !(weight.isQuantized() || sameFloat))
      return emitOpError() << "cannot multiply " << getActivations().getType() << " by " << weight;
    if (failed(verifyFloats(*this, result, getLayout().getType())))
      return failure();
  }
  return verifyElement(*this, getActivations().getType());
}

LogicalResult AppendOp::verify() {
  FailureOr<StripType> strip = stripOf(*this, getKeys().getType());
  if (failed(strip))
    return failure();
  llm::CacheType cache = getPool().getType().getCache();
  if (strip->getHeads() != cache.getHeads() || strip->getWidth() != cache.getDim())
    return emitOpError() << "cannot put " << *strip << " into " << cache;
  return success();
}

} // namespace ingot::kernel
