// Imports the ops that combine the elements along axes: reductions, softmax and the norms.
#include "compiler/onnx/Node.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::onnx {
namespace {

/// Reduces along ascending axes, which keep a size of 1.
using Reducer = std::function<Value(graph::Builder &, Value, ArrayRef<int64_t>)>;

/// Where the axes are known only at run time, each axis is split in two, of which one has the
/// size 1, and the second of each pair is reduced.
Value reduceAnyAxes(graph::Builder &builder, Value tensor, ArrayRef<Dim> axes,
                    const Reducer &reduce) {
  Shape pairs, kept;
  SmallVector<int64_t> reduced;
  for (auto [axis, size] : llvm::enumerate(shapeOf(tensor))) {
    Dim chosen = isAmong(builder.dim(static_cast<int64_t>(axis)), axes);
    kept.push_back(select(chosen, builder.dim(1), size));
    pairs.push_back(kept.back());
    reduced.push_back(std::ssize(pairs));
    pairs.push_back(select(chosen, size, builder.dim(1)));
  }
  return builder.reshape(reduce(builder, builder.reshape(tensor, pairs), reduced), kept);
}

Result<Values> reduceNode(Node &node, const Reducer &reduce) {
  graph::Builder &builder = node.builder;
  Value tensor = node.input(0);
  INGOT_ASSIGN(std::optional<Shape> written, node.list(1, "axes"));
  Shape axes = node.axes(written.value_or(Shape()), rankOf(tensor));
  if (!node.flag("noop_with_empty_axes") && axes.empty())
    for (int64_t axis = 0; axis < rankOf(tensor); ++axis)
      axes.push_back(builder.dim(axis));
  if (builder.error)
    return Values();

  if (llvm::all_of(axes, [](Dim axis) { return axis.asConstant().has_value(); })) {
    auto known = llvm::map_to_vector(axes, [](Dim axis) { return axis.getValue(); });
    llvm::sort(known);
    tensor = reduce(builder, tensor, known);
  } else {
    tensor = reduceAnyAxes(builder, tensor, axes, reduce);
  }
  return Values{node.flag("keepdims", true) ? tensor : withoutAxes(builder, tensor, axes)};
}

OpImporter reduction(std::string_view name, const Reducer &reduce) {
  return {name, 1, 2, [=](Node &node) { return reduceNode(node, reduce); }};
}

Reducer plain(Reduction kind) {
  return [=](graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
    return builder.reduce(kind, x, axes);
  };
}

/// Makes a 16-bit float an f32, in which squares and logarithms do not overflow.
Value widened(graph::Builder &builder, Value x) {
  return elementOf(x).isF16() || elementOf(x).isBF16() ? builder.cast(x, builder.getF32Type()) : x;
}

Reducer inFloats(const Reducer &reduce) {
  return [=](graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
    return builder.cast(reduce(builder, widened(builder, x), axes), elementOf(x));
  };
}

Value sumOfMagnitudes(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  return builder.reduce(Reduction::Sum, builder.map(Function::Abs, x), axes);
}

Value sumOfSquares(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  return builder.reduce(Reduction::Sum, builder.mul(x, x), axes);
}

Value length(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  return builder.map(Function::Sqrt, sumOfSquares(builder, x, axes));
}

Value logOfSum(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  return builder.map(Function::Log, builder.reduce(Reduction::Sum, x, axes));
}

/// What to subtract before an exponential: the maximum, or 0 where that is infinite.
Value finiteMaximum(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  Value largest = builder.reduce(Reduction::Max, x, axes);
  Value finite = builder.less(builder.map(Function::Abs, largest), builder.like(x, INFINITY));
  return builder.where(finite, largest, builder.like(x, 0));
}

Value logSumExp(graph::Builder &builder, Value x, ArrayRef<int64_t> axes) {
  Value shift = finiteMaximum(builder, x, axes);
  return builder.add(logOfSum(builder, builder.map(Function::Exp, builder.sub(x, shift)), axes),
                     shift);
}

template <Reduction Kind>
Result<Values> indexOfExtreme(Node &node) {
  graph::Builder &builder = node.builder;
  Value x = node.input(0);
  INGOT_ASSIGN(int64_t axis, Node::axis(node.integer("axis", 0), rankOf(x)));
  builder.require(shapeOf(x)[axis] - 1, "its axis is empty");
  // A NaN is the extreme, and equals nothing.
  Value found =
      builder.map(Function::Or, {builder.map(Function::Equal, {x, builder.reduce(Kind, x, axis)}),
                                 builder.map(Function::Not, builder.map(Function::Equal, {x, x}))});
  bool last = node.flag("select_last_index");
  Value indices = builder.where(found, builder.iota(shapeOf(x), axis),
                                builder.index(last ? builder.dim(0) : shapeOf(x)[axis]));
  Value index = builder.reduce(last ? Reduction::Max : Reduction::Min, indices, axis);
  return Values{node.flag("keepdims", true) ? index
                                            : withoutAxes(builder, index, builder.dim(axis))};
}

Result<Values> cumulativeSum(Node &node) {
  graph::Builder &builder = node.builder;
  Value x = node.input(0);
  INGOT_ASSIGN(Shape written, node.sizes(1));
  if (written.size() != 1 || rankOf(x) == 0)
    return fail("it needs one axis");
  Dim axis = node.axes(written, rankOf(x)).front(), one = builder.dim(1), before = one, after = one;
  for (auto [index, size] : llvm::enumerate(shapeOf(x))) {
    before = before * select(axis - static_cast<int64_t>(index + 1), size, one);
    after = after * select(-axis + static_cast<int64_t>(index) - 1, size, one);
  }
  Dim size = pick(shapeOf(x), axis);
  if (elementOf(x).isInteger(1))
    return fail("it cannot sum bool");
  auto ordered = [&, reverse = node.flag("reverse")](Value rows) {
    return reverse ? builder.slice(rows, 2, size - 1, size, -one) : rows;
  };
  Value terms = ordered(builder.swapAxes(builder.reshape(x, {before, size, after}), 1, 2));
  if (node.flag("exclusive")) {
    Value zeros = builder.fill(0.0, elementOf(x), {before, after, one});
    terms = builder.slice(builder.concat({zeros, terms}, 2), 2, builder.dim(0), size);
  }
  Value sums = ordered(ScanOp::create(builder, terms.getType(), terms));
  return Values{builder.reshape(builder.swapAxes(sums, 1, 2), shapeOf(x))};
}

/// Makes one axis of those from `axis` on.
Value mergeFrom(graph::Builder &builder, Value x, int64_t axis) {
  Shape shape(shapeOf(x).take_front(axis));
  shape.push_back(builder.count(shapeOf(x).drop_front(axis)));
  return builder.reshape(x, shape);
}

template <bool Logarithm>
Result<Values> softmax(Node &node) {
  graph::Builder &builder = node.builder;
  Value x = node.input(0);
  // Before opset 13 it covers every axis from `axis` on.
  bool flattens = node.opset < 13;
  INGOT_ASSIGN(int64_t axis, Node::axis(node.integer("axis", flattens ? 1 : -1), rankOf(x)));
  Value rows = flattens ? mergeFrom(builder, x, axis) : builder.swapAxes(x, axis, rankOf(x) - 1);
  int64_t last = rankOf(rows) - 1;
  if (Logarithm) {
    rows = widened(builder, rows);
    rows = builder.sub(rows, builder.reduce(Reduction::Max, rows, last));
    rows = builder.sub(rows, logOfSum(builder, builder.map(Function::Exp, rows), last));
    rows = builder.cast(rows, elementOf(x));
  } else {
    rows = SoftmaxOp::create(builder, rows.getType(), rows);
  }
  return Values{flattens ? builder.reshape(rows, shapeOf(x)) : builder.swapAxes(rows, axis, last)};
}

/// Gives the result, the mean and the inverse deviation.
Values normalize(graph::Builder &builder, NormKind kind, Value x, int64_t axis, float epsilon,
                 Value scale, Value bias) {
  Value result =
      builder.reshape(builder.norm(kind, mergeFrom(builder, x, axis), epsilon), shapeOf(x));
  result =
      builder.mul(builder.cast(result, elementOf(scale)), builder.broadcast(scale, shapeOf(x)));
  if (bias)
    result = builder.add(result, builder.broadcast(bias, shapeOf(x)));

  auto axes = llvm::to_vector(llvm::seq(axis, rankOf(x)));
  x = builder.cast(x, builder.getF32Type());
  Value mean = builder.reduce(Reduction::Mean, x, axes);
  if (kind == NormKind::Layer)
    x = builder.sub(x, mean);
  Value variance = builder.reduce(Reduction::Mean, builder.mul(x, x), axes);
  Value deviation = builder.map(Function::Sqrt, builder.add(variance, builder.like(x, epsilon)));
  return {result, kind == NormKind::Layer ? mean : Value(),
          builder.div(builder.like(x, 1), deviation)};
}

template <NormKind Kind>
Result<Values> norm(Node &node) {
  INGOT_ASSIGN(Type stashed, node.stashType());
  INGOT_ASSIGN(int64_t axis, Node::axis(node.integer("axis", -1), rankOf(node.input(0))));
  Values outputs = normalize(node.builder, Kind, node.input(0), axis, node.number("epsilon", 1e-5F),
                             node.input(1), node.input(2));
  for (Value &statistic : llvm::drop_begin(outputs))
    statistic = statistic ? node.builder.cast(statistic, stashed) : statistic;
  if (Kind == NormKind::Rms)
    outputs.erase(outputs.begin() + 1);
  return outputs;
}

template <NormKind Kind>
Result<Values> skipNorm(Node &node) {
  INGOT_TRY(node.expectRank(0, {2, 3}));
  bool hasBeta = Kind == NormKind::Layer;
  Value sum = node.builder.add(node.input(0), node.input(1));
  if (Value bias = node.input(hasBeta ? 4 : 3))
    sum = node.builder.add(sum, bias);
  Values outputs =
      normalize(node.builder, Kind, sum, rankOf(sum) - 1, node.number("epsilon", 1e-12F),
                node.input(2), hasBeta ? node.input(3) : Value());
  outputs.push_back(sum);
  return outputs;
}

} // namespace

std::vector<OpImporter> reductionOps() {
  return {
      reduction("ReduceL1", sumOfMagnitudes),
      reduction("ReduceL2", inFloats(length)),
      reduction("ReduceLogSum", inFloats(logOfSum)),
      reduction("ReduceLogSumExp", inFloats(logSumExp)),
      reduction("ReduceMax", plain(Reduction::Max)),
      reduction("ReduceMean", plain(Reduction::Mean)),
      reduction("ReduceMin", plain(Reduction::Min)),
      reduction("ReduceProd", plain(Reduction::Product)),
      reduction("ReduceSum", plain(Reduction::Sum)),
      reduction("ReduceSumSquare", sumOfSquares),
      {"ArgMax", 1, 1, indexOfExtreme<Reduction::Max>},
      {"ArgMin", 1, 1, indexOfExtreme<Reduction::Min>},
      {"CumSum", 2, 2, cumulativeSum},
      {"Softmax", 1, 1, softmax<false>},
      {"LogSoftmax", 1, 1, softmax<true>},
      {"LayerNormalization", 2, 3, norm<NormKind::Layer>},
      {"RMSNormalization", 2, 2, norm<NormKind::Rms>},
      // ONNX Runtime puts this one in the default domain.
      {"SimplifiedLayerNormalization", 2, 2, norm<NormKind::Rms>},
      {"com.microsoft.SimplifiedLayerNormalization", 2, 2, norm<NormKind::Rms>},
      {"com.microsoft.SkipLayerNormalization", 3, 5, skipNorm<NormKind::Layer>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, skipNorm<NormKind::Rms>},
  };
}

} // namespace ingot::onnx
