// The meaning of each op of the `llm` dialect.
#include "compiler/reference/Attention.h"
#include "compiler/reference/DeltaNet.h"
#include "compiler/reference/Elementwise.h"
#include "compiler/reference/Evaluation.h"
#include "compiler/reference/Experts.h"
#include "compiler/reference/RowMath.h"

using namespace mlir;

namespace ingot::reference {
namespace {

/// Reads the mask as it is written, so that it can check what is derived from it.
struct MaskEvaluator {
  std::span<const Span> spans;
  const Rows *tensor;

  bool sees(llm::MaskAttr mask, int64_t query, int64_t key) const {
    auto operandSees = [&](llm::MaskAttr operand) { return sees(operand, query, key); };
    auto holdsBoth = [&](Span span) {
      return span.begin <= std::min(query, key) && std::max(query, key) < span.end;
    };
    switch (mask.getKind()) {
    case llm::MaskKind::Full:
      return true;
    case llm::MaskKind::Causal:
      return key <= query;
    case llm::MaskKind::Window:
      return query - key < mask.getSize();
    case llm::MaskKind::Ahead:
      return key - query <= mask.getSize();
    case llm::MaskKind::Chunked:
      return query / mask.getSize() == key / mask.getSize();
    case llm::MaskKind::First:
      return key < mask.getSize();
    case llm::MaskKind::Spans:
      return llvm::any_of(spans, holdsBoth);
    case llm::MaskKind::Tensor:
      return (*tensor)[query][key] != 0;
    case llm::MaskKind::And:
      return llvm::all_of(mask.getOperands(), operandSees);
    case llm::MaskKind::Or:
      return llvm::any_of(mask.getOperands(), operandSees);
    }
    llvm_unreachable("unknown mask term");
  }
};

void roundToFormat(llm::CacheFormat format, Fp8Flavour flavour, std::span<float> values) {
  switch (format) {
  case llm::CacheFormat::F16:
    return roundToF16(values);
  case llm::CacheFormat::BF16:
    return roundToBF16(values);
  case llm::CacheFormat::FP8:
    return roundToFp8(values, flavour);
  case llm::CacheFormat::Q8_0:
    return roundToQ8(values);
  case llm::CacheFormat::Q5_1:
    return roundToOffsetLevels(values, 5);
  case llm::CacheFormat::Q5_0:
    return roundToScaledLevels(values, 5);
  case llm::CacheFormat::Q4_1:
    return roundToOffsetLevels(values, 4);
  case llm::CacheFormat::Q4_0:
    return roundToScaledLevels(values, 4);
  case llm::CacheFormat::IQ4_NL:
    return roundToNonlinearLevels(values);
  }
}

Result<Datum> evaluateOp(llm::WeightOp op, Evaluation &run) {
  return run.weights.at(op.getName().str());
}

Result<Datum> evaluateOp(llm::EmbeddingOp op, Evaluation &run) {
  const Tensor &table = run.get<Tensor>(op.getTable());
  for (int32_t token : run.request.tokens)
    if (token < 0 || token >= table.rows())
      return fail("the token {} is outside the vocabulary of {}", token, table.rows());
  return embed(table, run.request.tokens);
}

Datum evaluateOp(llm::EmbeddingShareOp op, Evaluation &run) {
  const Tensor &table = run.get<Tensor>(op.getTable());
  Rows result(run.rowCount(op.getType()), table.columns());
  for (int64_t row = 0; row < result.count; ++row)
    if (int64_t own = run.request.tokens[row] - op.getFirstAttr().getInt();
        own >= 0 && own < table.rows())
      llvm::copy(table.decodeRow(own), result[row].begin());
  return result;
}

Datum evaluateOp(llm::PositionEmbeddingOp op, Evaluation &run) {
  auto positions = llvm::to_vector(llvm::seq<int32_t>(run.request.tokens.size()));
  return embed(run.get<Tensor>(op.getTable()), positions);
}

Datum evaluateOp(llm::RmsNormOp op, Evaluation &run) {
  Norm norm = {op.getType().getShape().back(), op.getEpsilon().convertToDouble()};
  if (op.getWeight())
    norm.gain = run.getVector(op.getWeight());
  return normalize(run.get<Rows>(op.getInput()), norm);
}

Datum evaluateOp(llm::LayerNormOp op, Evaluation &run) {
  Norm norm = {.size = op.getType().getShape().back(),
               .epsilon = op.getEpsilon().convertToDouble(),
               .subtractsMean = true,
               .gain = run.getVector(op.getWeight())};
  if (op.getBias())
    norm.bias = run.getVector(op.getBias());
  return normalize(run.get<Rows>(op.getInput()), norm);
}

Datum evaluateOp(llm::SliceOp op, Evaluation &run) {
  const Rows &input = run.get<Rows>(op.getInput());
  int64_t size = op.getType().getShape().back();
  Rows result(input.count, llm::rowWidth(op.getType()));
  for (int64_t row = 0; row < result.count; ++row)
    for (int64_t column = 0; column < result.width; ++column)
      result[row][column] =
          input[row][op.getOffset() + column / size * op.getStride() + column % size];
  return result;
}

Datum evaluateOp(llm::LinearOp op, Evaluation &run) {
  return run.multiply(run.get<Rows>(op.getInput()), run.get<Tensor>(op.getWeight()));
}

Datum evaluateOp(llm::ExpertsOp op, Evaluation &run) {
  auto feedForward = [&](const Rows &rows, const Tensor &gate, const Tensor &up,
                         const Tensor &down) {
    Rows gated = run.multiply(rows, gate), ups = run.multiply(rows, up);
    gated.values = evaluateRegion(*op.getBody(), {gated.values, ups.values});
    return run.multiply(gated, down);
  };
  int64_t hidden = op.getHiddenWidth(), width = llm::rowWidth(op.getType());
  int64_t rowsPerExpert = op.getGate().getType().getShape()[1];
  auto runExpert = [&](int64_t expert, const Rows &rows) {
    int64_t begin = expert * rowsPerExpert, end = begin + rowsPerExpert;
    return feedForward(rows, sliceRows(run.get<Tensor>(op.getGate()), begin, hidden),
                       sliceRows(run.get<Tensor>(op.getUpSource()), end - hidden, hidden),
                       sliceRows(run.get<Tensor>(op.getDown()), expert * width, width));
  };
  Routing routing = {static_cast<int64_t>(op.getChoices()), op.getNormalized()};
  if (op.getScales())
    routing.scales = run.getVector(op.getScales());
  const Rows &input = run.get<Rows>(op.getInput()), &routed = run.get<Rows>(op.getRouterInput());
  Rows logits = linear(routed, run.get<Tensor>(op.getRouter()));
  if (run.request.imitation)
    swapNearTies(logits,
                 run.request.imitation->exact->routerLogits[run.response.routerLogits.size()],
                 routing.choices);
  run.response.routerLogits.push_back(logits);
  Rows mixed = mixExperts(input, logits, routing, runExpert);
  if (op.hasShared()) {
    auto [router, gate, up, down] = op.getSharedExpert();
    addSharedExpert(
        mixed,
        feedForward(input, run.get<Tensor>(gate), run.get<Tensor>(up), run.get<Tensor>(down)),
        linear(routed, run.get<Tensor>(router)));
  }
  return mixed;
}

Datum evaluateOp(llm::DeltaNetOp op, Evaluation &run) {
  return deltaNet({op.getKeyHeads(), op.getValueHeads(), op.getSize(), op.getGrouped()},
                  run.get<Rows>(op.getInput()), run.get<Tensor>(op.getTaps()),
                  run.get<Rows>(op.getDecay()), run.get<Rows>(op.getRate()));
}

Datum evaluateOp(llm::GatherColumnsOp op, Evaluation &run) {
  const Rows &input = run.get<Rows>(op.getInput());
  Rows result(input.count, std::ssize(op.getOrder()));
  for (int64_t row = 0; row < input.count; ++row)
    llvm::transform(op.getOrder(), result[row].begin(),
                    [&](int32_t column) { return input[row][column]; });
  return result;
}

Datum evaluateOp(llm::OutputRowsOp op, Evaluation &run) {
  const Rows &input = run.get<Rows>(op.getInput());
  Rows wanted(run.rowCount(op.getType()), input.width);
  llvm::copy(ArrayRef(input.values).take_back(wanted.values.size()), wanted.values.begin());
  return wanted;
}

Datum evaluateOp(llm::RopeOp op, Evaluation &run) {
  return rope(run.get<Rows>(op.getInput()), {.headSize = op.getType().getDimSize(2),
                                             .adjacent = op.getPairs() == llm::RopePairs::Adjacent,
                                             .frequencies = op.getFrequencies(),
                                             .amplitude = op.getAmplitude().convertToDouble()});
}

Datum evaluateOp(llm::HadamardOp op, Evaluation &run) {
  return hadamard(run.get<Rows>(op.getInput()), op.getSize());
}

/// A row of a tensor, or a vector weight once for each head.
std::vector<float> elementsOf(const Evaluation &run, Value input, int64_t row, int64_t width) {
  std::vector<float> elements;
  while (std::ssize(elements) < width) {
    if (isa<llm::StoredType>(input.getType()))
      llvm::append_range(elements, run.getVector(input));
    else
      llvm::append_range(elements, run.get<Rows>(input)[row]);
  }
  return elements;
}

Datum evaluateOp(llm::ElementwiseOp op, Evaluation &run) {
  Rows result(run.rowCount(op.getType()), llm::rowWidth(op.getType()));
  for (int64_t row = 0; row < result.count; ++row) {
    std::vector<std::vector<float>> arguments;
    for (Value input : op.getInputs())
      arguments.push_back(elementsOf(run, input, row, result.width));
    llvm::copy(evaluateRegion(*op.getBody(), std::move(arguments)), result[row].begin());
  }
  return result;
}

void roundCache(Evaluation &run, llm::CacheFormat format, Rows &rows) {
  Rounding rounding = std::bind_front(roundToFormat, format, run.request.fp8Flavour);
  if (!run.request.imitation)
    return rounding(rows.values);
  // Several times what the linear layers' errors amount to in a step of a 5-bit format. Finer
  // formats change levels so often that every sample shows it.
  float reach =
      run.request.imitation->activations == ActivationRounding::F16 ? 1.0F / 128 : 1.0F / 32;
  // The margin makes a whole step of this.
  run.noise.roundCache(rows.values, rounding, reach, 1 / run.request.imitation->margin);
}

/// The one step starts from an empty cache.
Datum evaluateOp(llm::AppendOp op, Evaluation &run) {
  Cache cache = {run.get<Rows>(op.getKeys()), run.get<Rows>(op.getValues())};
  if (run.request.roundCache) {
    roundCache(run, op.getType().getK(), cache.keys);
    roundCache(run, op.getType().getV(), cache.values);
  }
  llm::CacheOp source = llm::findCache(op.getCache());
  if (!source || !source.getName())
    return cache;
  auto [earlier, isFirst] = run.handover.caches.try_emplace(*source.getName(), cache);
  if (isFirst)
    return cache;
  // The drafter's step begins at its first output.
  for (Rows Cache::*part : {&Cache::keys, &Cache::values})
    std::copy_n((earlier->second.*part).values.begin(),
                run.request.firstOutput * (cache.*part).width, (cache.*part).values.begin());
  return cache;
}

Rounding operandRounding(llm::CacheFormat format) {
  return format == llm::CacheFormat::BF16 ? roundToBF16 : roundToF16Precision;
}

Rounding queryRounding(const Request &request, llm::CacheType cache) {
  if (!request.imitation->byteScores)
    return operandRounding(cache.getK());
  return [&request, cache](std::span<float> queries) {
    if (cache.getK() == llm::CacheFormat::FP8)
      return roundHeads(queries, cache.getDim(), largestFp8(request.fp8Flavour),
                        std::bind_front(roundToFormat, cache.getK(), request.fp8Flavour));
    roundHeads(queries, cache.getDim(), INT8_MAX, [](std::span<float> head) {
      for (float &value : head)
        value = std::nearbyint(value);
    });
  };
}

/// With nothing cached before the step, both kinds of query positions are the rows' indices.
Datum evaluateOp(llm::AttentionOp op, Evaluation &run) {
  MaskEvaluator evaluator = {run.request.spans,
                             op.getVisible() ? &run.get<Rows>(op.getVisible()) : nullptr};
  llm::ScoreAttr score = op.getScore();
  Attention attention = {
      .headSize = op.getType().getDimSize(2),
      .isVisible = std::bind_front(&MaskEvaluator::sees, evaluator, op.getMask()),
      .scale = score.getScale(),
  };
  if (op.getCache().getDefiningOp<llm::CacheOp>())
    attention.isVisible = [sees = attention.isVisible](int64_t query, int64_t key) {
      return key < query && sees(query, key);
    };
  if (score.getSoftcap() != 0)
    attention.softCap = score.getSoftcap();
  if (score.getAlibi() != 0)
    llvm::append_range(attention.alibiSlopes, score.alibiSlopes(op.getType().getDimSize(1)));
  if (op.getSinks())
    attention.sinks = run.getVector(op.getSinks());
  if (auto bias = op.getBias()) {
    attention.bias = &run.get<Rows>(bias);
    attention.biasKeys = bias.getType().getShape().back();
    attention.hiddenBias =
        llm::hiddenBias(cast<FloatType>(bias.getType().getElementType())).convertToDouble();
  }
  const Cache &cache = run.get<Cache>(op.getCache());
  Rows queries = run.get<Rows>(op.getQueries());
  auto formats = cast<llm::CacheType>(op.getCache().getType());
  if (run.request.imitation)
    run.noise.round(queries.values, queryRounding(run.request, formats));
  Rows result = attend(attention, queries, cache.keys, cache.values);
  // This stands for the rounding of the probabilities.
  if (run.request.imitation)
    run.noise.round(result.values, operandRounding(formats.getV()));
  return result;
}

/// Heads already lie end to end.
Datum evaluateOp(llm::ReshapeOp op, Evaluation &run) { return run.get<Rows>(op.getInput()); }

/// A request has no images.
Datum evaluateOp(llm::ImageRowsOp op, Evaluation &run) { return run.get<Rows>(op.getInput()); }

Datum evaluateOp(llm::CacheOp op, Evaluation &run) {
  return op.getName() ? run.handover.caches.lookup(*op.getName()) : Cache();
}

Datum evaluateOp(llm::TapOp op, Evaluation &run) {
  run.handover.taps[op.getIndex()] = run.get<Rows>(op.getInput());
  return {};
}

Datum evaluateOp(llm::TappedOp op, Evaluation &run) {
  return run.handover.taps.lookup(op.getIndex());
}

Datum evaluateOp(llm::RememberOp op, Evaluation &run) {
  run.handover.remembered = run.get<Rows>(op.getInput());
  return {};
}

Datum evaluateOp(llm::RecallOp op, Evaluation &run) {
  const Rows &source = op.getRows() ? run.get<Rows>(op.getRows()) : run.handover.remembered;
  Rows result(run.rowCount(op.getType()), llm::rowWidth(op.getType()));
  for (int64_t row = 1; row < result.count && row <= source.count; ++row)
    llvm::copy(source[row - 1], result[row].begin());
  return result;
}

template <class Op>
struct Meaning : EvaluableOpInterface::ExternalModel<Meaning<Op>, Op> {
  Result<Datum> evaluate(Operation *op, Evaluation &run) const {
    return evaluateOp(cast<Op>(op), run);
  }
};

} // namespace

void registerEvaluationModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, llm::LlmDialect *) {
    llm::attachToEach<
        Meaning, llm::WeightOp, llm::EmbeddingOp, llm::PositionEmbeddingOp, llm::ImageRowsOp,
        llm::RmsNormOp, llm::LayerNormOp, llm::ReshapeOp, llm::SliceOp, llm::LinearOp,
        llm::GatherColumnsOp, llm::RopeOp, llm::HadamardOp, llm::ElementwiseOp, llm::CacheOp,
        llm::AppendOp, llm::AttentionOp, llm::DeltaNetOp, llm::ExpertsOp, llm::OutputRowsOp,
        llm::EmbeddingShareOp, llm::TapOp, llm::TappedOp, llm::RememberOp, llm::RecallOp>(*context);
  });
}

} // namespace ingot::reference
