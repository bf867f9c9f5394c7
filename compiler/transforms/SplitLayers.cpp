// Replaces the decoder by a function for each rank, with whole layers.
//
// A layer is known by its attention or stateful op, so that any decoder can be split. A cut lies
// where the fewest bytes pass from one rank to the next, which as a rule is the residual stream
// alone.
#include "compiler/transforms/Passes.h"
#include "compiler/transforms/RankFunction.h"

#include <mlir/IR/IRMapping.h>

#include <cmath>
#include <numeric>

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_SPLITLAYERS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// More than any tensors take: a cache stays on its GPU.
constexpr int64_t immovableBytes = int64_t{1} << 44;

class Splitter {
public:
  explicit Splitter(func::FuncOp decoder)
      : decoder(decoder), ops(llvm::to_vector(llvm::make_pointer_range(decoder.getOps()))),
        passing(ops.size() + 1) {
    for (auto [index, op] : llvm::enumerate(ops)) {
      for (Value operand : op->getOperands())
        lastUse[operand] = index;
      if (isMixer(op))
        layers.push_back(index);
    }
    for (auto [index, op] : llvm::enumerate(ops)) {
      if (!isCarried(op))
        continue;
      Type type = op->getResult(0).getType();
      int64_t bytes = isa<CacheType>(type) ? immovableBytes : rowBytes(type);
      passing[index + 1] += bytes;
      passing[lastUse[op->getResult(0)] + 1] -= bytes;
    }
    std::partial_sum(passing.begin(), passing.end(), passing.begin());
  }

  LogicalResult split(ArrayRef<double> shares) {
    SmallVector<size_t> cuts = {0};
    double reached = 0;
    size_t firstLayer = 0;
    for (auto [rank, share] : llvm::enumerate(shares)) {
      reached += share;
      size_t endLayer = std::lround(reached / llvm::sum_of(shares) * layers.size());
      if (endLayer == firstLayer)
        return emitError(decoder.getLoc()) << "--layer-split leaves GPU " << rank << " none of the "
                                           << layers.size() << " layers";
      cuts.push_back(endLayer == layers.size() ? ops.size() : cutBefore(endLayer));
      if (passing[cuts.back()] >= immovableBytes)
        return emitError(ops[layers[endLayer]]->getLoc())
               << "--layer-split cannot start a GPU at layer " << endLayer
               << ": it or a later one reads the cache of an earlier layer";
      firstLayer = endLayer;
    }
    for (Operation *op : ArrayRef(ops).take_front(cuts[shares.size() - 1]))
      if (auto cache = dyn_cast<CacheOp>(op); cache && cache.getName())
        return emitError(op->getLoc(), "--layer-split must give the last GPU this layer, since the "
                                       "drafter reads its cache");
    for (size_t rank = 0; rank < shares.size(); ++rank)
      buildRank(rank, cuts[rank], cuts[rank + 1]);
    decoder.erase();
    return success();
  }

private:
  /// Each rank has its own copy of a weight that it reads.
  bool isCarried(Operation *op) const {
    return !isa<WeightOp>(op) && op->getNumResults() == 1 && lastUse.contains(op->getResult(0));
  }

  /// Of equal places, the last: the feed-forward network stays with its attention.
  size_t cutBefore(size_t layer) const {
    size_t best = layers[layer];
    for (size_t cut = best; cut > layers[layer - 1]; --cut)
      if (passing[cut] < passing[best])
        best = cut;
    return best;
  }

  SmallVector<Value> passingAt(size_t cut) const {
    SmallVector<Value> values;
    for (Operation *op : ArrayRef(ops).take_front(cut))
      if (isCarried(op) && lastUse.at(op->getResult(0)) >= cut)
        values.push_back(op->getResult(0));
    return values;
  }

  void buildRank(size_t rank, size_t begin, size_t end) {
    OpBuilder builder(decoder);
    bool isLast = end == ops.size();
    func::FuncOp function =
        startRank(builder, decoder, rank, isLast ? decoder.getResultTypes() : TypeRange());
    IRMapping values;
    values.map(decoder.getArgument(0), function.getArgument(0));
    for (Value value : passingAt(begin))
      values.map(value, ReceiveOp::create(builder, value.getLoc(), value.getType()).getResult());
    for (Operation *op : ArrayRef(ops).slice(begin, end - begin)) {
      for (Value operand : op->getOperands())
        if (!values.contains(operand))
          builder.clone(*operand.getDefiningOp<WeightOp>(), values);
      if (!isa<WeightOp>(op))
        builder.clone(*op, values);
    }
    for (Value value : passingAt(end))
      SendOp::create(builder, value.getLoc(), values.lookup(value));
    if (!isLast)
      func::ReturnOp::create(builder, decoder.getLoc());
  }

  func::FuncOp decoder;
  SmallVector<Operation *> ops;
  SmallVector<size_t> layers;
  DenseMap<Value, size_t> lastUse;
  /// The bytes of a token that pass a cut before each op.
  std::vector<int64_t> passing;
};

struct SplitLayers : impl::SplitLayersBase<SplitLayers> {
  using Base::Base;

  void runOnOperation() override {
    auto decoder = getOperation().lookupSymbol<func::FuncOp>(decoderName);
    auto isPositive = [](double share) { return share > 0 && std::isfinite(share); };
    if (!decoder || shares.empty() || !llvm::all_of(shares, isPositive)) {
      emitError(getOperation().getLoc(), "the pass needs a @decoder and positive shares");
      return signalPassFailure();
    }
    for (Operation &op : decoder.front().without_terminator()) {
      if (!isDecoderOp(&op)) {
        op.emitOpError("is no op of a decoder, so --layer-split cannot place it");
        return signalPassFailure();
      }
    }
    if (failed(Splitter(decoder).split(llvm::to_vector(shares))))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::llm
