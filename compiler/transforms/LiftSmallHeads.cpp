// Keeps queries, keys and values that come from small weights out of f16's denormals.
#include "compiler/data/DeclaredWeights.h"
#include "compiler/transforms/Passes.h"
#include "dialects/llm/Scalar.h"

#include <llvm/ADT/TypeSwitch.h>

using namespace mlir;

namespace ingot::llm {

#define GEN_PASS_DEF_LIFTSMALLHEADS
#include "compiler/transforms/Passes.h.inc"

namespace {

/// At this root mean square, flushing the elements below 2^-14 costs 0.1%.
constexpr double smallSize = 0x1p-8;
/// Sums and products with it are unknown too.
constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

/// The root mean square of a value's elements, as if all that make them were independent.
class Sizes {
public:
  explicit Sizes(const Weights &weights) : weights(weights) {}

  /// 1 where the size cannot be told, or is 0.
  double orOne(Value value) {
    double size = of(value, 0);
    return std::isnormal(size) ? size : 1;
  }

private:
  double of(Value value, int depth) {
    constexpr int maxDepth = 32;
    if (depth == maxDepth)
      return unknown;
    if (auto found = known.find(value); found != known.end())
      return found->second;
    double size = estimate(value, depth);
    return known[value] = size;
  }

  double estimate(Value value, int depth) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto map = dyn_cast<ElementwiseOp>(argument.getOwner()->getParentOp());
      return map ? of(map.getInputs()[argument.getArgNumber()], depth + 1) : unknown;
    }
    Operation *op = value.getDefiningOp();
    auto operand = [&](unsigned index, double absent = unknown) {
      return index < op->getNumOperands() ? of(op->getOperand(index), depth + 1) : absent;
    };
    return TypeSwitch<Operation *, double>(op)
        .Case([&](WeightOp weight) { return sample(weights.at(weight.getName().str())); })
        .Case([&](LinearOp linear) {
          return operand(0) * operand(1) * std::sqrt(rowWidth(linear.getInput().getType()));
        })
        .Case([&](NormOpInterface norm) {
          // An input that is small beside epsilon stays small.
          double input = operand(0);
          double normed = input / std::sqrt(input * input + norm.getEpsilon().convertToDouble());
          return std::hypot((std::isnan(normed) ? 1 : normed) * operand(1, 1), operand(2, 0));
        })
        .Case([&](ElementwiseOp map) {
          return of(map.getBody()->getTerminator()->getOperand(0), depth + 1);
        })
        .Case([](arith::ConstantOp constant) {
          auto number = dyn_cast<FloatAttr>(constant.getValue());
          return number ? std::abs(number.getValueAsDouble()) : unknown;
        })
        .Case<arith::AddFOp, arith::SubFOp>(
            [&](auto) { return std::hypot(operand(0), operand(1)); })
        .Case([&](arith::MulFOp) { return operand(0) * operand(1); })
        .Default([&](auto) { return op->hasTrait<KeepsMagnitude>() ? operand(0) : unknown; });
  }

  static double sample(const Tensor &tensor) {
    constexpr int64_t mostRows = 32;
    int64_t rows = std::min(tensor.rows(), mostRows);
    double squares = 0;
    for (int64_t index = 0; index < rows; ++index)
      for (double weight : tensor.decodeRow(index * tensor.rows() / rows))
        squares += weight * weight;
    return std::sqrt(squares / double(rows * tensor.columns()));
  }

  const Weights &weights;
  DenseMap<Value, double> known;
};

/// A power of two near `ideal`, which multiplies without rounding.
double exactFactor(double ideal) {
  constexpr int widest = 100;
  return std::ldexp(1.0, std::clamp(std::ilogb(ideal), -widest, widest));
}

void multiply(OpOperand &operand, double factor) {
  OpBuilder builder(operand.getOwner());
  operand.set(elementwise(
      builder, operand.getOwner()->getLoc(), [&](Scalar x) { return x * factor; }, operand.get()));
}

/// All that writes and reads one cache.
struct CacheUses {
  SmallVector<AppendOp, 1> appends;
  SmallVector<AttentionOp, 1> attentions;
};

void lift(CacheUses &uses, Sizes &sizes) {
  AppendOp first = uses.appends.front();
  double keys = sizes.orOne(first.getKeys()), values = sizes.orOne(first.getValues());
  double queries = std::numeric_limits<double>::max();
  // A drafter has no say in the decoder's bits.
  for (AttentionOp attention : uses.attentions)
    if (isOfDrafter(attention) == isOfDrafter(first))
      queries = std::min(queries, sizes.orOne(attention.getQueries()));

  if (std::min(queries, keys) < smallSize) {
    double factor = exactFactor(std::sqrt(queries / keys));
    for (AppendOp append : uses.appends)
      multiply(append.getKeysMutable(), factor);
    for (AttentionOp attention : uses.attentions)
      multiply(attention.getQueriesMutable(), 1 / factor);
  }
  if (values < smallSize) {
    double factor = exactFactor(1 / values);
    for (AppendOp append : uses.appends)
      multiply(append.getValuesMutable(), factor);
    for (AttentionOp attention : uses.attentions)
      for (OpOperand &use : llvm::make_early_inc_range(attention->getUses()))
        multiply(use, 1 / factor);
  }
}

void liftSmallHeads(ModuleOp module, const Weights &weights) {
  DenseMap<const void *, CacheUses> caches;
  SmallVector<const void *> order;
  module.walk([&](Operation *op) {
    auto append = dyn_cast<AppendOp>(op);
    auto attention = dyn_cast<AttentionOp>(op);
    CacheOp cache = append || attention ? findCache(op->getOperand(append ? 0 : 1)) : CacheOp();
    if (!cache)
      return;
    CacheUses &uses = caches[cache.getIdentity()];
    if (append && uses.appends.empty())
      order.push_back(cache.getIdentity());
    append ? uses.appends.push_back(append) : uses.attentions.push_back(attention);
  });
  Sizes sizes(weights);
  for (const void *cache : order)
    lift(caches[cache], sizes);
}

struct LiftSmallHeads : impl::LiftSmallHeadsBase<LiftSmallHeads> {
  void runOnOperation() override {
    Weights weights;
    if (failed(addDeclaredWeights(getOperation(), weights)))
      return signalPassFailure();
    liftSmallHeads(getOperation(), weights);
  }
};

} // namespace
} // namespace ingot::llm
