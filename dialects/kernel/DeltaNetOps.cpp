// Verifies the ops that run a gated delta net.
#include "dialects/kernel/KernelDialect.h"
#include "support/ChunkSizes.h"

using namespace mlir;

namespace ingot::kernel {

/// A lane loads 16 bytes at a time.
static constexpr int64_t floatsPerLoad = 4;

StripType DeltaStateType::getStepStrip() const {
  return StripType::get(getContext(), getValueHeads(), getSize(),
                        getSize() / dev::columnsInDecode * dev::lanesPerColumn, 1);
}

StripType DeltaStateType::getInputStrip() const {
  return StripType::get(getContext(), 2 * getKeyHeads() + getValueHeads(), getSize(),
                        dev::lanesPerColumn,
                        std::min(floatsPerLoad, getSize() / dev::lanesPerColumn));
}

static constexpr int64_t halfBytes = 2, floatBytes = 4;
/// A value head has two square matrices in a chunk, and three factors for each token.
static constexpr int64_t valueHeadRows = 2 * int64_t{dev::chunkTokens};
static constexpr int64_t gateBytes = 3 * floatBytes * dev::chunkTokens;

int64_t DeltaStateType::getRoundLdsBytes() const {
  return dev::roundRowsOfDeltaNet(getSize()) * (3 * getSize() + 2) * floatBytes;
}

int64_t DeltaLogType::getBytes() const {
  int64_t floats = (3 * getKeyHeads() + 2 * getValueHeads()) * getSize() + 2 * getValueHeads();
  return llvm::alignTo(floats, floatsPerLoad) * floatBytes;
}

/// The rows of 32 elements that hold queries, keys and transposed keys.
static int64_t keyHeadRows(DeltaChunkType chunk) { return 3 * chunk.getSize(); }

int64_t DeltaChunkType::getBytes() const {
  int64_t rows = getKeyHeads() * keyHeadRows(*this) + getValueHeads() * valueHeadRows;
  return rows * dev::blockSize * halfBytes + getValueHeads() * gateBytes;
}

int64_t DeltaChunkType::getPreparingLdsBytes(int64_t waveSize) const {
  return keyHeadRows(*this) * dev::chunkRowInLds(waveSize) * halfBytes +
         valueHeadRows * dev::chunkProductsInLds * floatBytes;
}

int64_t DeltaChunkType::getCarryingLdsBytes(int64_t waveSize) const {
  return (keyHeadRows(*this) + valueHeadRows) * dev::chunkRowInLds(waveSize) * halfBytes +
         gateBytes;
}

static LogicalResult verifyStrip(Operation *op, StripType found, StripType expected) {
  if (found != expected)
    return op->emitOpError() << "needs " << expected << " for its state, but has " << found;
  return success();
}

LogicalResult DeltaStepOp::verify() {
  return verifyStrip(*this, getLayout().getType(), getState().getType().getStepStrip());
}

static LogicalResult verifyLog(Operation *op, DeltaLogType log, DeltaStateType state) {
  auto kernel = op->getParentOfType<FuncOp>();
  if (int64_t threads = state.getStepStrip().getThreads();
      !kernel || std::cmp_not_equal(kernel.getThreads(), threads))
    return op->emitOpError() << "needs workgroups of " << threads << " threads";
  if (log != DeltaLogType::get(op->getContext(), state.getKeyHeads(), state.getValueHeads(),
                               state.getSize()))
    return op->emitOpError() << "needs a log with the heads of its state, but has " << log;
  return success();
}

LogicalResult DeltaRoundOp::verifyRegions() {
  StripType strip = getState().getType().getStepStrip();
  Type result = TileType::get(getContext(), strip, Float32Type::get(getContext()));
  if (!llvm::equal(getRegion().getArgumentTypes(), std::array<Type, 2>{strip, result}))
    return emitOpError() << "needs a region that takes " << strip << " and a tile of it";
  return verifyLog(*this, getLog().getType(), getState().getType());
}

LogicalResult DeltaCommitOp::verify() {
  return verifyLog(*this, getLog().getType(), getState().getType());
}

LogicalResult ConvolveOp::verify() {
  return verifyStrip(*this, getLayout().getType(), getState().getType().getInputStrip());
}

LogicalResult DeltaScanOp::verify() {
  auto kernel = (*this)->getParentOfType<FuncOp>();
  uint64_t groupColumns = kernel ? kernel.getThreads() / dev::lanesPerColumn * getColumns() : 0;
  if (groupColumns == 0 || getState().getType().getSize() % groupColumns != 0)
    return emitOpError() << "needs workgroups that share a head's "
                         << getState().getType().getSize() << " columns evenly";
  return success();
}

static LogicalResult verifyChunks(Operation *op, DeltaChunkType chunks, DeltaStateType state) {
  if (state.getSize() % dev::blockSize != 0)
    return op->emitOpError() << "needs heads of whole blocks, but they have " << state.getSize()
                             << " elements";
  if (chunks != DeltaChunkType::get(op->getContext(), state.getKeyHeads(), state.getValueHeads(),
                                    state.getSize()))
    return op->emitOpError() << "needs chunks with the heads of its state, but has " << chunks;
  return success();
}

LogicalResult DeltaPrepareOp::verify() {
  auto kernel = (*this)->getParentOfType<FuncOp>();
  if (!kernel || kernel.getThreads() != dev::chunkPreparingThreads)
    return emitOpError() << "needs workgroups of " << dev::chunkPreparingThreads << " threads";
  return verifyChunks(*this, getChunks().getType(), getState().getType());
}

LogicalResult DeltaCarryOp::verify() {
  auto kernel = (*this)->getParentOfType<FuncOp>();
  int64_t waves = kernel ? kernel.getThreads() / targetOf(*this).getWaveSize() : 0;
  int64_t size = getState().getType().getSize();
  if (waves == 0 || size % (waves * dev::matrixSize) != 0)
    return emitOpError() << "needs workgroups that share a head's " << size << " columns evenly";
  return verifyChunks(*this, getChunks().getType(), getState().getType());
}

} // namespace ingot::kernel
