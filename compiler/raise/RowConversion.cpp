#include "compiler/raise/RowConversion.h"

#include "compiler/description/TensorViews.h"

#include <cmath>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

/// The longest chain of ops between two attentions, which bounds the stack.
constexpr int maxChainLength = 400;

/// Whether the columns are whole runs of `length`, each starting at a multiple of it.
bool areWholeRuns(const Columns &columns, int64_t length) {
  return std::ssize(columns) % length == 0 && llvm::all_of(llvm::enumerate(columns), [&](auto at) {
           int64_t place = at.index() % length;
           return at.value() % length == place && at.value() == columns[at.index() - place] + place;
         });
}

ArrayRef<int64_t> rowShapeOf(Value rows) {
  return cast<ShapedType>(rows.getType()).getShape().drop_front();
}

Value withoutCasts(Value tensor) {
  while (true) {
    auto map = tensor.getDefiningOp<MapOp>();
    if (!map || map.getFunction() != Function::Cast)
      return tensor;
    Type from = elementOf(map.getInputs().front());
    if (from.isFloat() != elementOf(map).isFloat())
      return tensor;
    tensor = map.getInputs().front();
  }
}

std::string weightName(Value weight) {
  return weight.getDefiningOp<llm::WeightOp>().getName().str();
}

} // namespace

Result<Value> RowConversion::rows(Value tensor) {
  INGOT_ASSIGN(RowLayout layout, step.layoutOf(tensor));
  return rows(tensor, layout.allColumns());
}

Result<Value> RowConversion::rows(Value tensor, const Columns &columns) {
  if (auto found = converted[tensor].find(columns); found != converted[tensor].end())
    return found->second;
  if (depth == maxChainLength)
    return cannotConvert(tensor, fmt::format("it ends a chain of over {} ops", maxChainLength));
  Location outer = builder.getLoc();
  builder.setLoc(tensor.getLoc());
  ++depth;
  Result<Value> result = convert(tensor, columns);
  --depth;
  builder.setLoc(outer);
  if (result)
    converted[tensor][columns] = *result;
  return result;
}

Result<Value> RowConversion::convert(Value tensor, const Columns &columns) {
  Operation *op = tensor.getDefiningOp();
  if (!step.isData(tensor))
    return cannotConvert(tensor, "it does not depend on the tokens");
  if (!op)
    return cannotConvert(tensor, "it is read by something other than an embedding or an attention");
  if (elementOf(tensor).isF64())
    return cannotConvert(tensor, "it computes with doubles that depend on the tokens");
  if (step.movesData(op)) {
    INGOT_ASSIGN(auto source, step.sourceOf(tensor, columns));
    return rows(source.first, source.second);
  }
  if (auto elementwise = dyn_cast<MapOp>(op))
    return map(elementwise, columns);
  if (auto product = dyn_cast<LinearOp>(op))
    return linear(product, columns);

  INGOT_ASSIGN(RowLayout layout, step.layoutOf(tensor));
  if (isa<NormOp, RopeOp>(op) && layout.tokenAxis + 1 < layout.sizes.size() &&
      areWholeRuns(columns, layout.sizes.back()))
    return isa<NormOp>(op) ? norm(cast<NormOp>(op), columns) : rope(cast<RopeOp>(op), columns);
  if (columns != layout.allColumns())
    return select(tensor, columns);
  if (auto gather = dyn_cast<GatherOp>(op))
    return embedding(gather);
  if (auto attends = dyn_cast<AttentionOp>(op))
    return attention(attends);
  return cannotConvert(tensor, fmt::format("its {} is not part of an attention, or of a norm or "
                                           "a linear layer of one token's row",
                                           op->getName().stripDialect().str()));
}

/// Some columns of a tensor that can only be computed whole.
Result<Value> RowConversion::select(Value tensor, const Columns &columns) {
  INGOT_ASSIGN(Value whole, rows(tensor));
  int64_t count = std::ssize(columns), run = 1;
  while (run < count && columns[run] == columns[0] + run)
    ++run;
  int64_t stride = run < count ? columns[run] - columns[0] : 0;
  bool isStrided = count % run == 0 && stride >= 0;
  for (int64_t index = 0; index < count; ++index)
    isStrided &= columns[index] == columns[0] + index / run * stride + index % run;
  if (!isStrided)
    return cannotConvert(tensor, "its columns are read in an order that is no slice");
  Type type = run < count ? builder.rowsOf({count / run, run}) : builder.rowsOf(count);
  return llm::SliceOp::create(builder, type, whole, columns[0], stride);
}

Result<Value> RowConversion::heads(Value tensor, const Columns &columns, int64_t size) {
  INGOT_ASSIGN(Value all, rows(tensor, columns));
  return builder.reshape(all, {std::ssize(columns) / size, size});
}

Result<Value> RowConversion::heads(Value tensor) {
  INGOT_ASSIGN(RowLayout layout, step.layoutOf(tensor));
  if (layout.tokenAxis != 2)
    return cannotConvert(tensor, "an attention reads it, but its third axis is not the tokens");
  return heads(tensor, layout.allColumns(), layout.sizes.back());
}

Result<Value> RowConversion::embedding(GatherOp gather) {
  Value ids = withoutCasts(gather.getIndices());
  while (step.movesData(ids.getDefiningOp())) {
    INGOT_ASSIGN(auto source, step.sourceOf(ids, {0}));
    ids = withoutCasts(source.first);
  }
  INGOT_ASSIGN(RowLayout layout, step.layoutOf(gather.getIndices()));
  Value table = withoutCasts(gather.getInput());
  auto decoded = table.getDefiningOp<DecodeOp>();
  // A table that is tied to the logits' matrix may be stored as that is.
  auto transpose = table.getDefiningOp<TransposeOp>();
  bool isTransposed = transpose && !llvm::is_sorted(transpose.getPermutation());
  auto stored = (isTransposed ? transpose.getInput() : table).getDefiningOp<WeightOp>();
  if (!isa<BlockArgument>(ids) || layout.width() != 1 || gather.getAxis() != 0 ||
      rankOf(table) != 2 || !elementOf(table).isFloat() || elementOf(table).isF64() ||
      (!decoded && !stored) || shapeOf(table)[0].getValue() > llm::maxWidth ||
      shapeOf(table)[0].is(0))
    return cannotConvert(gather, "a gather by data must take rows of a stored matrix of floats, "
                                 "by the token ids");

  std::string name = decoded ? weightName(decoded.getWeight()) : stored.getName().str();
  Tensor tensor = decoded ? weights.at(name) : constants.at(name).asTensor(isTransposed);
  // The importer has the same name for a transpose that a linear layer reads.
  Value weight = builder.matrix(isTransposed ? name + ".T" : name, tensor);
  return llm::EmbeddingOp::create(builder, builder.rowsOf(shapeOf(table)[1].getValue()), weight,
                                  builder.batch);
}

Result<Value> RowConversion::linear(LinearOp op, const Columns &columns) {
  INGOT_ASSIGN(RowLayout layout, step.layoutOf(op.getInput()));
  std::string name = weightName(op.getWeight());
  Tensor tensor = weights.at(name);
  if (layout.width() != tensor.columns())
    return cannotConvert(op, "it multiplies parts of a token's row, and not the whole row");
  INGOT_ASSIGN(Value input, rows(op.getInput()));

  int64_t count = std::ssize(columns);
  if (count != tensor.rows() || !areWholeRuns(columns, count)) {
    name = fmt::format("{} (part {}, from row {})", name, builder.matrices.size(), columns[0]);
    tensor = selectOutputs(tensor, count, [columns](int64_t row) { return columns[row]; });
  }
  input = builder.reshape(input, layout.width());
  Value weight = builder.matrix(name, tensor);
  return llm::LinearOp::create(builder, builder.rowsOf(count), input, weight);
}

Result<Value> RowConversion::norm(NormOp op, const Columns &columns) {
  int64_t size = step.layoutOf(op)->sizes.back();
  INGOT_ASSIGN(Value input, rows(op.getInput(), columns));
  input = std::ssize(columns) == size ? builder.reshape(input, size)
                                      : builder.reshape(input, {std::ssize(columns) / size, size});
  if (op.getKind() == graph::NormKind::Rms)
    return llm::RmsNormOp::create(builder, input, Value(), op.getEpsilonAttr());
  Value ones = builder.table({size}, std::vector<float>(size, 1));
  Value result = llm::LayerNormOp::create(builder, input, ones, Value(), op.getEpsilonAttr());
  unweighted.insert(result);
  return result;
}

Result<Value> RowConversion::rope(RopeOp op, const Columns &columns) {
  if (step.layoutOf(op)->tokenAxis != 2)
    return cannotConvert(op, "its third axis is not the tokens");
  // Layers usually share their tables, which are then checked once.
  std::vector<Term> key;
  int64_t pairs = shapeOf(op.getCos()).back().asConstant().value_or(0);
  for (int64_t pair = 0; pair < pairs; ++pair)
    for (Value table : {op.getCos(), op.getSin()})
      key.push_back(
          step.elements.at(table, {step.elements.dim(0), step.token, step.elements.dim(pair)}));
  if (!frequencies.contains(key)) {
    INGOT_ASSIGN(frequencies[key], findFrequencies(step, op));
  }

  const Frequencies &found = frequencies[key];
  INGOT_ASSIGN(Value input, heads(op.getInput(), columns, step.layoutOf(op)->sizes.back()));
  auto divisors = found.divisors.empty() ? nullptr : builder.getDenseF32ArrayAttr(found.divisors);
  return llm::RopeOp::create(builder, input, builder.batch,
                             op.getAdjacent() ? llm::RopePairs::Adjacent : llm::RopePairs::Halves,
                             2 * pairs, APFloat(found.base), APFloat(1.0F), divisors,
                             APFloat(found.amplitude));
}

Result<RowConversion::Operand> RowConversion::operand(Value tensor, const Columns &columns) {
  if (step.isData(tensor))
    return rows(tensor, columns);
  INGOT_ASSIGN(RowLayout layout, step.layoutOf(tensor));
  Term term = step.elements.at(tensor, layout.index);
  if (std::optional<double> number = term->asConstant())
    return *number;

  bool varies = term->mentions(step.position);
  int64_t positions = varies ? step.contextLength : 1;
  if (positions > maxTableElements / std::ssize(columns))
    return cannotConvert(tensor, fmt::format("a table of it for {} positions is too large; give a "
                                             "smaller -c",
                                             positions));
  std::vector<float> values;
  for (int64_t position = 0; position < positions; ++position) {
    for (int64_t column : columns) {
      SmallVector<Binding> bindings = {{step.position, position}};
      layout.bind(column, bindings);
      values.push_back(float(evaluate(term, bindings)));
      if (!std::isfinite(values.back()))
        return cannotConvert(tensor, "it is not a finite function of a token's position");
    }
  }
  if (varies)
    return builder.rowsByPosition(std::ssize(columns), std::move(values));
  return values;
}

/// A weight with a value for each column of `rows`, and one row if all heads have the same.
Value RowConversion::weightFor(Value rows, std::vector<float> values) {
  ArrayRef<int64_t> shape = rowShapeOf(rows);
  if (!std::equal(values.begin() + shape.back(), values.end(), values.begin()))
    return builder.table(shape.vec(), std::move(values));
  values.resize(shape.back());
  return builder.table({shape.back()}, std::move(values));
}

/// The norm that computes `rows`, with `values` as its weight or bias; or null.
Value RowConversion::joinNorm(Function function, Value rows, const std::vector<float> &values) {
  auto rms = rows.getDefiningOp<llm::RmsNormOp>();
  if (rms && !rms.getWeight() && function == Function::Mul)
    return llm::RmsNormOp::create(builder, rms.getInput(), weightFor(rows, values),
                                  rms.getEpsilonAttr());
  auto layer = rows.getDefiningOp<llm::LayerNormOp>();
  if (layer && unweighted.contains(rows) && function == Function::Mul)
    return llm::LayerNormOp::create(builder, layer.getInput(), weightFor(rows, values), Value(),
                                    layer.getEpsilonAttr());
  if (layer && !layer.getBias() && function == Function::Add)
    return llm::LayerNormOp::create(builder, layer.getInput(), layer.getWeight(),
                                    weightFor(rows, values), layer.getEpsilonAttr());
  return nullptr;
}

Result<Value> RowConversion::map(MapOp op, const Columns &columns) {
  auto isFloatOrBoolean = [](Value tensor) {
    return elementOf(tensor).isFloat() || elementOf(tensor).isInteger(1);
  };
  if (!isFloatOrBoolean(op) || !llvm::all_of(op.getInputs(), isFloatOrBoolean))
    return cannotConvert(op, "it computes with integers that depend on the tokens");
  // Rows are f32 whatever the graph's type.
  if (op.getFunction() == Function::Cast && elementOf(op).isFloat())
    return rows(op.getInputs().front(), columns);

  SmallVector<Operand> operands;
  Value first;
  const std::vector<float> *vector = nullptr;
  for (Value input : op.getInputs()) {
    INGOT_ASSIGN(operands.emplace_back(), operand(input, columns));
    if (!first && step.isData(input))
      first = std::get<Value>(operands.back());
  }
  for (const Operand &one : operands)
    vector = vector ? vector : std::get_if<std::vector<float>>(&one);
  if (Value joined = vector ? joinNorm(op.getFunction(), first, *vector) : nullptr)
    return joined;

  SmallVector<Value> inputs;
  for (const Operand &one : operands) {
    if (const auto *values = std::get_if<std::vector<float>>(&one))
      inputs.push_back(weightFor(first, *values));
    else if (const Value *tensor = std::get_if<Value>(&one))
      inputs.push_back(builder.reshape(*tensor, rowShapeOf(first)));
  }
  bool isSupported = true;
  auto body = [&](OpBuilder &inside, Location, ValueRange arguments) {
    Scalar any = {inside, arguments.front()};
    SmallVector<Scalar> scalars;
    auto next = arguments.begin();
    for (const Operand &one : operands) {
      const double *number = std::get_if<double>(&one);
      scalars.push_back(number ? any.constant(*number) : Scalar{inside, *next++});
    }
    std::optional<Scalar> result = applyFunction(op.getFunction(), scalars);
    isSupported = result.has_value();
    return result.value_or(any).value;
  };
  Value result = llm::ElementwiseOp::create(builder, first.getType(), ValueRange(inputs), body);
  if (!isSupported)
    return cannotConvert(op, fmt::format("a decoder's kernels cannot apply this {} to activations",
                                         stringifyEnum(op.getFunction()).str()));
  return result;
}

} // namespace ingot::raise
