// Raises a product of softmax(Q K) and V to one attention.
//
// Whatever is added to the scores becomes its bias, and whatever selects among them its mask
// tensor, with the same meaning. What those tensors hold is left to mask recovery.
#include "compiler/raise/Raising.h"

#include <cmath>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

/// The most ops between the two products, on either side of the softmax.
constexpr int maxSteps = 16;
/// Added to a number below this, any score is lost in the rounding.
constexpr double absorbing = -1e30;
/// Beside ordinary scores, one below this has a weight of 0.
constexpr double negligible = -1e4;
/// In f32, a score this far below another has a weight of 0.
constexpr double vanishing = 104;
/// A factor further from 1 stays on its operand, which it may be there to bring into range.
constexpr double mostMovedFactor = 256;

/// cap tanh(scale Q K / cap) + bias where visible. All tensors have the same leading axes.
struct Scores {
  Value queries;
  /// With the keys as columns.
  Value keys;
  Value bias;
  Value visible;
  double scale = 1;
  double cap = 0;
  /// The batch and the heads, where a step on the way had them apart.
  Shape leading;
  /// Whether `bias` stands for a smaller constant, and so must not be added to.
  bool isFinal = false;
  /// The scores, before the bias, for which it does what the graph's finite fills do.
  double lowest = -INFINITY, highest = INFINITY;
};

Shape withLeading(ArrayRef<Dim> leading, ArrayRef<Dim> matrices) {
  Shape shape(leading);
  llvm::append_range(shape, matrices.take_back(2));
  return shape;
}

bool keepsMatrices(ReshapeOp reshape) {
  return reshape && rankOf(reshape) >= 2 && rankOf(reshape.getInput()) >= 2 &&
         shapeOf(reshape).take_back(2) == shapeOf(reshape.getInput()).take_back(2);
}

/// The input of a reshape that keeps the matrices, or of a conversion between floats.
Value sameMatrices(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  bool converts = definingMap(tensor, Function::Cast) && elementOf(op->getOperand(0)).isFloat();
  return converts || keepsMatrices(tensor.getDefiningOp<ReshapeOp>()) ? op->getOperand(0) : nullptr;
}

/// Whether `tensor` repeats the largest element of each row of `rows`.
bool isRowMaximum(Value tensor, Value rows) {
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
    tensor = broadcast.getInput();
  auto reduce = tensor.getDefiningOp<ReduceOp>();
  return reduce && reduce.getKind() == Reduction::Max && reduce.getInput() == rows &&
         reduce.getAxes() == ArrayRef(rankOf(rows) - 1);
}

class AttentionRaising {
public:
  AttentionRaising(GraphFacts &facts, MatMulOp product)
      : facts(facts), product(product), builder(product) {}

  void run() {
    SoftmaxOp softmax = findSoftmax();
    if (!softmax)
      return;
    builder.setLoc(softmax.getLoc());
    Value input = softmax.getInput();
    if (MapOp shift = definingMap(input, Function::Sub);
        shift && isRowMaximum(shift.getInputs()[1], shift.getInputs()[0]))
      input = shift.getInputs()[0];
    if (std::optional<Scores> scores = trace(input, maxSteps))
      if (Value result = build(*scores); result && !builder.error)
        product.replaceAllUsesWith(result);
  }

private:
  SoftmaxOp findSoftmax() {
    Value weights = product.getLeft();
    for (int step = 0; weights && step < maxSteps; ++step) {
      if (auto softmax = weights.getDefiningOp<SoftmaxOp>())
        return softmax;
      MapOp guard = definingMap(weights, Function::Select);
      weights = guard ? passGuard(guard) : sameMatrices(weights);
    }
    return nullptr;
  }

  /// The weights that a guard against rows with no visible key lets through, or null.
  Value passGuard(MapOp guard) {
    bool zeroIfTrue = filledNumber(guard.getInputs()[1]) == 0;
    if (!zeroIfTrue && filledNumber(guard.getInputs()[2]) != 0)
      return nullptr;
    Value condition = guard.getInputs()[0], weights = guard.getInputs()[zeroIfTrue ? 2 : 1];

    Elements elements(facts);
    elements.stopAt(weights);
    Shape index = elements.variables(shapeOf(weights));
    Term keeps = elements.at(condition, index), weight = elements.at(weights, index);
    keeps = zeroIfTrue ? elements.negate(keeps) : keeps;
    // Attention gives zeros where softmax gives NaN.
    if (keeps == elements.apply(Function::Equal, {weight, weight}, builder.getI1Type()) ||
        testsForEmptyRow(elements.negate(keeps), weights)) {
      isBare = false;
      return weights;
    }
    // Any other guard of whole rows can wait until after the product.
    if (keeps->mentions(index.back()) || keptRows || index.back().asConstant())
      return nullptr;
    keptRows = builder.slice(condition, rankOf(condition) - 1, builder.dim(0), builder.dim(1));
    keptRows = zeroIfTrue ? builder.map(Function::Not, keptRows) : keptRows;
    return weights;
  }

  /// Whether `condition` says that the largest score behind `weights` is -inf.
  static bool testsForEmptyRow(Term condition, Value weights) {
    auto softmax = weights.getDefiningOp<SoftmaxOp>();
    if (!softmax || !condition->is(Function::Equal))
      return false;
    Term largest = condition->operands[0];
    return condition->operands[1]->asConstant() == -INFINITY && largest->tensor &&
           isRowMaximum(largest->tensor, softmax.getInput());
  }

  std::optional<Scores> trace(Value tensor, int steps) {
    if (steps == 0 || !tried.insert(tensor).second)
      return std::nullopt;
    Operation *op = tensor.getDefiningOp();
    std::optional<Scores> scores;
    if (auto first = dyn_cast_if_present<MatMulOp>(op)) {
      scores = {.queries = first.getLeft(), .keys = first.getRight()};
      scores->queries = removeScale(scores->queries, scores->scale);
      scores->keys = removeScale(scores->keys, scores->scale);
    } else if (sameMatrices(tensor) || isa_and_present<BroadcastOp>(op)) {
      scores = trace(op->getOperand(0), steps - 1);
      if (scores)
        adapt(*scores, shapeOf(tensor), isa<BroadcastOp>(op));
    } else if (auto map = dyn_cast_if_present<MapOp>(op)) {
      for (auto [side, input] : llvm::enumerate(map.getInputs())) {
        scores = trace(input, steps - 1);
        if (scores && !scores->isFinal && change(*scores, map, side))
          break;
        scores.reset();
      }
    }
    if (scores && rankOf(tensor) == 4)
      scores->leading = Shape(shapeOf(tensor).take_front(2));
    return scores;
  }

  /// What `map` multiplies its operand `side` by, if that is one positive number.
  std::optional<double> factorOf(MapOp map, size_t side) {
    bool divides = map.getFunction() == Function::Div && side == 0;
    if (!divides && map.getFunction() != Function::Mul)
      return std::nullopt;
    std::optional<double> number = uniformValue(facts, map.getInputs()[1 - side]);
    if (!number || !std::isnormal(*number) || *number < 0)
      return std::nullopt;
    return divides ? 1 / *number : *number;
  }

  Value removeScale(Value tensor, double &scale) {
    auto transpose = tensor.getDefiningOp<TransposeOp>();
    auto map = (transpose ? transpose.getInput() : tensor).getDefiningOp<MapOp>();
    for (size_t side : {0, 1}) {
      std::optional<double> factor = map ? factorOf(map, side) : std::nullopt;
      if (factor && std::max(*factor, 1 / *factor) <= mostMovedFactor) {
        scale *= *factor;
        Value plain = map.getInputs()[side];
        return transpose ? builder.transpose(plain, transpose.getPermutation()) : plain;
      }
    }
    return tensor;
  }

  /// Gives the scores this shape, by repeating them or by regrouping their leading axes.
  void adapt(Scores &scores, ArrayRef<Dim> shape, bool repeats) {
    auto fit = [&](Value tensor, ArrayRef<Dim> matrix) -> Value {
      Shape wanted = withLeading(shape.drop_back(2), matrix);
      if (!tensor)
        return nullptr;
      return repeats ? builder.broadcast(tensor, wanted) : builder.reshape(tensor, wanted);
    };
    Dim size = shapeOf(scores.queries).back();
    scores.queries = fit(scores.queries, {shape[shape.size() - 2], size});
    scores.keys = fit(scores.keys, {size, shape.back()});
    scores.bias = fit(scores.bias, shape);
    scores.visible = fit(scores.visible, shape);
    if (repeats)
      scores.leading.clear();
  }

  void addBias(Scores &scores, Value bias) {
    if (scores.bias && elementOf(scores.bias) != elementOf(bias)) {
      scores.bias = builder.cast(scores.bias, builder.getF32Type());
      bias = builder.cast(bias, builder.getF32Type());
    }
    scores.bias = scores.bias ? builder.add(scores.bias, bias) : bias;
  }

  /// Applies a map whose operand `side` is the scores. False if attention cannot express it.
  bool change(Scores &scores, MapOp map, size_t side) {
    if (std::optional<double> factor = factorOf(map, side)) {
      scores.scale *= *factor;
      scores.cap *= *factor;
      scores.lowest *= *factor;
      scores.highest *= *factor;
      if (scores.bias)
        scores.bias = builder.mul(scores.bias, builder.like(scores.bias, *factor));
      return true;
    }
    Value other = side == 0 ? map.getInputs().back() : map.getInputs().front();
    switch (map.getFunction()) {
    case Function::Tanh:
      return std::exchange(scores.cap, 1) == 0 && !scores.bias && !scores.visible;
    case Function::Add:
      addBias(scores, other);
      return true;
    case Function::Sub:
      addBias(scores, builder.map(Function::Neg, other));
      return side == 0;
    case Function::Max: {
      // A clamp at the lowest float touches only scores that their bias has absorbed.
      std::optional<double> floor = uniformValue(facts, other);
      if (!floor || *floor > absorbing || scores.visible)
        return false;
      if (scores.bias)
        scores.bias = builder.map(Function::Max, {scores.bias, builder.like(scores.bias, *floor)});
      return true;
    }
    case Function::Min:
      // What a Clip with no upper bound does, and only to an infinity.
      return uniformValue(facts, other) == std::numeric_limits<float>::max();
    case Function::Select:
      return side != 0 && hide(scores, map, side);
    default:
      return false;
    }
  }

  bool hide(Scores &scores, MapOp select, size_t side) {
    std::optional<double> level = uniformValue(facts, select.getInputs()[3 - side]);
    if (!level || *level > negligible)
      return false;
    Value shown = select.getInputs()[0];
    shown = side == 1 ? shown : builder.map(Function::Not, shown);
    if (std::isinf(*level)) {
      scores.visible = scores.visible ? builder.map(Function::And, {scores.visible, shown}) : shown;
      return true;
    }
    // A finite level differs from -inf in a row with no other key, which then weighs all alike. A
    // bias does the same if it absorbs the scores.
    scores.isFinal = *level > absorbing;
    if (scores.visible || (scores.isFinal && scores.bias))
      return false;
    if (scores.isFinal) {
      scores.lowest = *level + vanishing;
    } else if (*level > std::numeric_limits<float>::lowest() / 2) {
      scores.lowest = std::max(scores.lowest, *level * 0x1p-25);
      scores.highest = -scores.lowest;
    }
    Type type = builder.getF32Type();
    Value bias = scores.bias ? builder.cast(scores.bias, type) : builder.fill(0, type);
    double absorbingLevel = scores.isFinal ? std::numeric_limits<float>::lowest() : *level;
    scores.bias = builder.where(shown, bias, builder.fill(absorbingLevel, type));
    return true;
  }

  Shape batchAndHeads(const Scores &scores) {
    ArrayRef<Dim> leading = shapeOf(product).drop_back(2);
    if (leading.size() == 2)
      return Shape(leading);
    if (!scores.leading.empty())
      return scores.leading;
    if (leading.empty() || (leading.size() == 1 && leading.front().asConstant()))
      return {builder.dim(1), builder.count(leading)};
    return {leading.front(), builder.count(leading.drop_front())};
  }

  Value build(Scores &scores) {
    if (!std::isnormal(float(scores.scale)) || !std::isfinite(float(scores.cap)))
      return nullptr;
    Shape leading = batchAndHeads(scores);
    adapt(scores, withLeading(leading, shapeOf(product.getLeft())), /*repeats=*/false);
    Value values =
        builder.reshape(product.getRight(), withLeading(leading, shapeOf(product.getRight())));
    Type type = elementOf(product);
    MLIRContext *context = builder.getContext();
    auto mask =
        llm::MaskAttr::get(context, scores.visible ? llm::MaskKind::Tensor : llm::MaskKind::Full);
    Value queries = builder.cast(scores.queries, type);
    Value keys = builder.cast(builder.swapAxes(scores.keys, 2, 3), type);
    DenseF32ArrayAttr range;
    if (std::isfinite(scores.lowest))
      range = builder.getDenseF32ArrayAttr({float(scores.lowest), float(scores.highest)});
    Value result = AttentionOp::create(
        builder, graph::TensorType::get(withLeading(leading, shapeOf(product)), type), queries,
        keys, values, /*offset=*/nullptr, /*key_length=*/nullptr, scores.visible, scores.bias,
        /*sinks=*/nullptr, mask,
        llm::ScoreAttr::get(context, float(scores.scale), float(scores.cap)), isBare, range);
    result = builder.reshape(result, shapeOf(product));
    if (!keptRows)
      return result;
    Shape rows(shapeOf(product));
    rows.back() = builder.dim(1);
    Value kept = builder.reshape(keptRows, rows);
    return builder.where(kept, result, builder.like(result, 0));
  }

  GraphFacts &facts;
  MatMulOp product;
  graph::Builder builder;
  DenseSet<Value> tried;
  /// Null, or the rows of the result that are not replaced by zeros.
  Value keptRows;
  /// Whether no guard turns the NaN of a row with no visible key into zeros.
  bool isBare = true;
};

} // namespace

void raiseAttention(GraphFacts &facts) {
  for (MatMulOp product : allOps<MatMulOp>(facts))
    AttentionRaising(facts, product).run();
}

} // namespace ingot::raise
