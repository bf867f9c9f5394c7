#include "compiler/reference/Interpreter.h"

#include "compiler/reference/Attention.h"
#include "compiler/reference/DeltaNet.h"
#include "compiler/reference/Elementwise.h"
#include "compiler/reference/Experts.h"
#include "compiler/reference/KernelNoise.h"
#include "compiler/reference/RowMath.h"
#include "support/Progress.h"

#include <fmt/format.h>
#include <llvm/ADT/TypeSwitch.h>

#include <variant>

using namespace mlir;

namespace ingot::reference {
namespace {

struct Cache {
  Rows keys;
  Rows values;
};

/// The batch is the request itself, so it holds nothing.
using Datum = std::variant<std::monostate, Rows, Tensor, Cache>;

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

/// Whether all that `reader` does is to prepare the input of linear layers. In a small step, the
/// kernel that computes a value also rounds it for them, before a checkpoint can replace it.
bool isRoundedEarly(Operation *reader) {
  if (isa<llm::LinearOp>(reader))
    return true;
  return isa<llm::RmsNormOp, llm::HadamardOp, llm::OutputRowsOp, llm::ReshapeOp>(reader) &&
         llvm::all_of(reader->getUsers(), isRoundedEarly);
}

class Interpreter {
public:
  Interpreter(const Weights &weights, const Request &request, uint64_t opCount)
      : weights(weights), request(request), imitation(request.imitation),
        noise(imitation ? imitation->sample : 0), progress("computing the reference", opCount) {}

  Result<Response> run(func::FuncOp decoder) {
    define(decoder.getArgument(0), {});
    INGOT_TRY(runBlock(decoder.front()));
    response.logits = get<Rows>(decoder.front().back().getOperand(0));
    return std::move(response);
  }

private:
  Status runBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      swapForEarlyReader(op);
      INGOT_TRY(runOp(&op));
      swapForEarlyReader(op);
      release(op.getOperands());
      progress.advance();
    }
    return {};
  }

  /// Puts a value as it was before its checkpoint in the place of what replaced it, or back.
  void swapForEarlyReader(Operation &op) {
    auto input = op.getNumOperands() > 0 ? live.find(op.getOperand(0)) : live.end();
    if (input != live.end() && input->second.replaced && isRoundedEarly(&op))
      std::swap(input->second.datum, *input->second.replaced);
  }

  Status runOp(Operation *op) {
    return llvm::TypeSwitch<Operation *, Status>(op)
        .Case<llm::WeightOp, llm::EmbeddingOp, llm::PositionEmbeddingOp, llm::RmsNormOp,
              llm::LayerNormOp, llm::SliceOp, llm::LinearOp, llm::GatherColumnsOp, llm::RopeOp,
              llm::HadamardOp, llm::ElementwiseOp, llm::AppendOp, llm::AttentionOp, llm::DeltaNetOp,
              llm::ExpertsOp, llm::OutputRowsOp>([&](auto op) {
          Result<Datum> result = evaluate(op);
          return result.map([&](Datum &datum) { define(op.getResult(), std::move(datum)); });
        })
        .Case<llm::ReshapeOp, llm::ImageRowsOp>([&](auto op) {
          // Heads already lie end to end, and a request has no images.
          define(op.getResult(), get<Rows>(op.getInput()));
          return Status();
        })
        .Case([&](llm::CacheOp op) {
          define(op.getResult(), Cache());
          return Status();
        })
        .Case([&](llm::CheckpointOp op) {
          size_t index = response.checkpoints.size();
          response.checkpoints.push_back({op.getName().str(), get<Rows>(op.getInput())});
          if (LiveValue &value = live[op.getInput()]; imitation) {
            Datum own = std::exchange(value.datum, imitation->exact->checkpoints[index].value);
            if (!value.replaced)
              value.replaced = std::move(own);
          }
          return Status();
        })
        .Case([&](llm::FusionOp op) { return runFusion(op); })
        .Default([](Operation *op) {
          return fail("the reference interpreter cannot evaluate '{}'",
                      op->getName().getStringRef().str());
        });
  }

  Status runFusion(llm::FusionOp op) {
    INGOT_TRY(runBlock(*op.getBody()));
    ValueRange yielded = op.getBody()->back().getOperands();
    for (auto [result, value] : llvm::zip_equal(op.getResults(), yielded))
      define(result, live.at(value).datum);
    release(yielded);
    return {};
  }

  Result<Datum> evaluate(llm::WeightOp op) { return weights.at(op.getName().str()); }

  Result<Datum> evaluate(llm::EmbeddingOp op) {
    const Tensor &table = get<Tensor>(op.getTable());
    for (int32_t token : request.tokens)
      if (token < 0 || token >= table.rows())
        return fail("the token {} is outside the vocabulary of {}", token, table.rows());
    return embed(table, request.tokens);
  }

  Datum evaluate(llm::PositionEmbeddingOp op) {
    auto positions = llvm::to_vector(llvm::seq<int32_t>(request.tokens.size()));
    return embed(get<Tensor>(op.getTable()), positions);
  }

  Datum evaluate(llm::RmsNormOp op) {
    Norm norm = {op.getType().getShape().back(), op.getEpsilon().convertToDouble()};
    if (op.getWeight())
      norm.gain = getVector(op.getWeight());
    return normalize(get<Rows>(op.getInput()), norm);
  }

  Datum evaluate(llm::LayerNormOp op) {
    Norm norm = {.size = op.getType().getShape().back(),
                 .epsilon = op.getEpsilon().convertToDouble(),
                 .subtractsMean = true,
                 .gain = getVector(op.getWeight())};
    if (op.getBias())
      norm.bias = getVector(op.getBias());
    return normalize(get<Rows>(op.getInput()), norm);
  }

  Datum evaluate(llm::SliceOp op) {
    const Rows &input = get<Rows>(op.getInput());
    int64_t size = op.getType().getShape().back();
    Rows result(input.count, llm::rowWidth(op.getType()));
    for (int64_t row = 0; row < result.count; ++row)
      for (int64_t column = 0; column < result.width; ++column)
        result[row][column] =
            input[row][op.getOffset() + column / size * op.getStride() + column % size];
    return result;
  }

  Rows multiply(Rows input, const Tensor &matrix) {
    if (!imitation)
      return linear(input, matrix);
    if (imitation->activations == ActivationRounding::Int8 && isQuantized(matrix.type)) {
      noise.round(input.values, roundToQ8);
      return linear(input, matrix);
    }
    auto narrow =
        imitation->activations == ActivationRounding::BF16 ? roundToBF16 : roundToF16Precision;
    noise.round(input.values, narrow);
    return linear(input, matrix, narrow);
  }

  Datum evaluate(llm::LinearOp op) {
    return multiply(get<Rows>(op.getInput()), get<Tensor>(op.getWeight()));
  }

  Datum evaluate(llm::ExpertsOp op) {
    auto feedForward = [&](const Rows &rows, const Tensor &gate, const Tensor &up,
                           const Tensor &down) {
      Rows gated = multiply(rows, gate), ups = multiply(rows, up);
      gated.values = evaluateRegion(*op.getBody(), {gated.values, ups.values});
      return multiply(gated, down);
    };
    int64_t hidden = op.getHiddenWidth(), width = llm::rowWidth(op.getType());
    int64_t rowsPerExpert = op.getGate().getType().getShape()[1];
    auto runExpert = [&](int64_t expert, const Rows &rows) {
      int64_t begin = expert * rowsPerExpert, end = begin + rowsPerExpert;
      return feedForward(rows, sliceRows(get<Tensor>(op.getGate()), begin, hidden),
                         sliceRows(get<Tensor>(op.getUpSource()), end - hidden, hidden),
                         sliceRows(get<Tensor>(op.getDown()), expert * width, width));
    };
    Routing routing = {static_cast<int64_t>(op.getChoices()), op.getNormalized()};
    if (op.getScales())
      routing.scales = getVector(op.getScales());
    const Rows &input = get<Rows>(op.getInput()), &routed = get<Rows>(op.getRouterInput());
    Rows logits = linear(routed, get<Tensor>(op.getRouter()));
    if (imitation)
      swapNearTies(logits, imitation->exact->routerLogits[response.routerLogits.size()],
                   routing.choices);
    response.routerLogits.push_back(logits);
    Rows mixed = mixExperts(input, logits, routing, runExpert);
    if (op.hasShared()) {
      auto [router, gate, up, down] = op.getSharedExpert();
      addSharedExpert(mixed,
                      feedForward(input, get<Tensor>(gate), get<Tensor>(up), get<Tensor>(down)),
                      linear(routed, get<Tensor>(router)));
    }
    return mixed;
  }

  Datum evaluate(llm::DeltaNetOp op) {
    return deltaNet({op.getKeyHeads(), op.getValueHeads(), op.getSize(), op.getGrouped()},
                    get<Rows>(op.getInput()), get<Tensor>(op.getTaps()), get<Rows>(op.getDecay()),
                    get<Rows>(op.getRate()));
  }

  Datum evaluate(llm::GatherColumnsOp op) {
    const Rows &input = get<Rows>(op.getInput());
    Rows result(input.count, std::ssize(op.getOrder()));
    for (int64_t row = 0; row < input.count; ++row)
      llvm::transform(op.getOrder(), result[row].begin(),
                      [&](int32_t column) { return input[row][column]; });
    return result;
  }

  Datum evaluate(llm::OutputRowsOp op) {
    const Rows &input = get<Rows>(op.getInput());
    Rows wanted(rowCount(op.getType()), input.width);
    llvm::copy(ArrayRef(input.values).take_back(wanted.values.size()), wanted.values.begin());
    return wanted;
  }

  int64_t rowCount(Type tensor) const {
    return std::ssize(request.tokens) - (llm::hasOutputRows(tensor) ? request.firstOutput : 0);
  }

  Datum evaluate(llm::RopeOp op) {
    return rope(get<Rows>(op.getInput()), {.headSize = op.getType().getDimSize(2),
                                           .adjacent = op.getPairs() == llm::RopePairs::Adjacent,
                                           .frequencies = op.getFrequencies(),
                                           .amplitude = op.getAmplitude().convertToDouble()});
  }

  Datum evaluate(llm::HadamardOp op) { return hadamard(get<Rows>(op.getInput()), op.getSize()); }

  Datum evaluate(llm::ElementwiseOp op) {
    Rows result(rowCount(op.getType()), llm::rowWidth(op.getType()));
    for (int64_t row = 0; row < result.count; ++row) {
      std::vector<std::vector<float>> arguments;
      for (Value input : op.getInputs())
        arguments.push_back(elementsOf(input, row, result.width));
      llvm::copy(evaluateRegion(*op.getBody(), std::move(arguments)), result[row].begin());
    }
    return result;
  }

  /// A row of a tensor, or a vector weight once for each head.
  std::vector<float> elementsOf(Value input, int64_t row, int64_t width) {
    std::vector<float> elements;
    while (std::ssize(elements) < width) {
      if (isa<llm::StoredType>(input.getType()))
        llvm::append_range(elements, getVector(input));
      else
        llvm::append_range(elements, get<Rows>(input)[row]);
    }
    return elements;
  }

  /// The one step starts from an empty cache.
  Datum evaluate(llm::AppendOp op) {
    Cache cache = {get<Rows>(op.getKeys()), get<Rows>(op.getValues())};
    if (request.roundCache) {
      roundCache(op.getType().getK(), cache.keys);
      roundCache(op.getType().getV(), cache.values);
    }
    return cache;
  }

  void roundCache(llm::CacheFormat format, Rows &rows) {
    Rounding rounding = std::bind_front(roundToFormat, format, request.fp8Flavour);
    if (!imitation)
      return rounding(rows.values);
    // Several times what the linear layers' errors amount to in a step of a 5-bit format. Finer
    // formats change levels so often that every sample shows it.
    float reach = imitation->activations == ActivationRounding::F16 ? 1.0F / 128 : 1.0F / 32;
    // The margin makes a whole step of this.
    noise.roundCache(rows.values, rounding, reach, 1 / imitation->margin);
  }

  static Rounding operandRounding(llm::CacheFormat format) {
    return format == llm::CacheFormat::BF16 ? roundToBF16 : roundToF16Precision;
  }

  Rounding queryRounding(llm::CacheType cache) const {
    if (!imitation->byteScores)
      return operandRounding(cache.getK());
    return [this, cache](std::span<float> queries) {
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
  Datum evaluate(llm::AttentionOp op) {
    MaskEvaluator evaluator = {request.spans,
                               op.getVisible() ? &get<Rows>(op.getVisible()) : nullptr};
    llm::ScoreAttr score = op.getScore();
    Attention attention = {
        .headSize = op.getType().getDimSize(2),
        .isVisible = std::bind_front(&MaskEvaluator::sees, evaluator, op.getMask()),
        .scale = score.getScale(),
    };
    if (score.getSoftcap() != 0)
      attention.softCap = score.getSoftcap();
    if (score.getAlibi() != 0)
      llvm::append_range(attention.alibiSlopes, score.alibiSlopes(op.getType().getDimSize(1)));
    if (op.getSinks())
      attention.sinks = getVector(op.getSinks());
    if (auto bias = op.getBias()) {
      attention.bias = &get<Rows>(bias);
      attention.biasKeys = bias.getType().getShape().back();
      attention.hiddenBias =
          llm::hiddenBias(cast<FloatType>(bias.getType().getElementType())).convertToDouble();
    }
    const Cache &cache = get<Cache>(op.getCache());
    Rows queries = get<Rows>(op.getQueries());
    auto formats = cast<llm::CacheType>(op.getCache().getType());
    if (imitation)
      noise.round(queries.values, queryRounding(formats));
    Rows result = attend(attention, queries, cache.keys, cache.values);
    // This stands for the rounding of the probabilities.
    if (imitation)
      noise.round(result.values, operandRounding(formats.getV()));
    return result;
  }

  template <class T>
  const T &get(Value value) const {
    return std::get<T>(live.at(value).datum);
  }
  std::vector<float> getVector(Value weight) const { return get<Tensor>(weight).decodeAll(); }

  void define(Value value, Datum datum) {
    if (!value.use_empty())
      live[value] = {std::move(datum), value.getNumUses()};
  }

  /// Frees each value after its last use, so that memory does not grow with the model's depth.
  void release(ValueRange used) {
    for (Value value : used)
      if (--live[value].usesLeft == 0)
        live.erase(value);
  }

  struct LiveValue {
    Datum datum;
    unsigned usesLeft = 0;
    /// What this run computed, if a checkpoint has replaced it.
    std::optional<Datum> replaced;
  };

  const Weights &weights;
  const Request &request;
  const std::optional<Imitation> &imitation;
  KernelNoise noise;
  Progress progress;
  DenseMap<Value, LiveValue> live;
  Response response;
};

Result<func::FuncOp> findDecoder(ModuleOp module) {
  auto decoder = module.lookupSymbol<func::FuncOp>(llm::decoderName);
  bool isDecoder = decoder && decoder.getBody().hasOneBlock() && decoder.getNumArguments() == 1 &&
                   isa<llm::BatchType>(decoder.getArgumentTypes()[0]) &&
                   decoder.getNumResults() == 1 && llm::isTokenTensor(decoder.getResultTypes()[0]);
  if (!isDecoder)
    return fail(
        "the module needs a function @decoder(!llm.batch), of one block, that returns logits");
  return decoder;
}

Status checkRequest(func::FuncOp decoder, const Request &request) {
  int64_t length = std::ssize(request.tokens);
  if (length < 1 || length > llm::contextLength(decoder))
    return fail("the prompt has {} tokens, expected 1 to the context length of {}", length,
                llm::contextLength(decoder));

  bool hasSpans = false;
  decoder.walk(
      [&](llm::AttentionOp op) { hasSpans |= op.getMask().contains(llm::MaskKind::Spans); });
  if (!request.spans.empty() && !hasSpans)
    return fail("a span was given, but no mask of the model has a `spans` term; add --prefix-lm");

  std::vector<Span> spans = request.spans;
  std::ranges::sort(spans, {}, &Span::begin);
  int64_t previousEnd = 0;
  for (auto [begin, end] : spans) {
    if (begin < 0 || begin >= end || end > length)
      return fail("the span {}:{} is empty or outside the {} tokens", begin, end, length);
    if (begin < std::exchange(previousEnd, end))
      return fail("the span {}:{} overlaps another", begin, end);
  }
  return {};
}

} // namespace

Result<Response> interpret(ModuleOp module, const Weights &weights, const Request &request) {
  INGOT_ASSIGN(func::FuncOp decoder, findDecoder(module));
  INGOT_TRY(checkRequest(decoder, request));
  uint64_t opCount = 0;
  decoder.walk([&](Operation *op) {
    opCount += isa<llm::LlmDialect>(op->getDialect()) && !isa<llm::YieldOp>(op);
  });
  return Interpreter(weights, request, opCount).run(decoder);
}

} // namespace ingot::reference
