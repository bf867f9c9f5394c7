// Lowers `graph.attention` to one launch, whose source computes the elements of its tensors.
#include "codegen/lowering/AttentionHooks.h"
#include "codegen/lowering/graph/GroupKernels.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

class GraphAttention : public AttentionOperands {
public:
  GraphAttention(GraphKernel &kernel, graph::AttentionOp op)
      : kernel(kernel), op(op), shape(shapeOf(op)), keys(shapeOf(op.getKeys())),
        sharing(floorDiv(shape[1], keys[1])) {}

  /// The query heads that a workgroup takes together. Their number must be known.
  int64_t headsTogether() const { return std::max<int64_t>(sharing.asConstant().value_or(1), 1); }
  Dim headGroups() const { return sharing.asConstant() ? keys[1] : shape[1]; }

  Value buildSource(const Job &job, AttentionSourceType type) {
    GraphProgram &program = kernel.program;
    Value fault =
        program.faultOf(op, "a query, a key or a value is beyond the range of float16", {});
    SmallVector<Value> operands = {kernel.parameter(job.buffer),
                                   kernel.size(headGroups()),
                                   kernel.size(shape[2]),
                                   kernel.size(keys[3]),
                                   kernel.size(shape[3]),
                                   unseen(),
                                   kernel.parameter(program.faultWord()),
                                   kernel.parameter(fault)};
    auto source = TensorSourceOp::create(
        kernel, type, operands,
        kernel.getNamedAttr("headsPerKeyHead", kernel.getI64IntegerAttr(headsTogether())));
    auto hook = [&](Region &region, unsigned indices, Elements::Body body, TypeRange more = {}) {
      Elements(kernel).hook(source, region.getRegionNumber(), indices, body, more);
    };

    hook(source.getQueries(), 4,
         [&](Elements &inner, ValueRange at) { return elementAt(inner, op.getQueries(), at); });
    hook(source.getKeys(), 4,
         [&](Elements &inner, ValueRange at) { return ofKeyHead(inner, op.getKeys(), at); });
    hook(source.getValues(), 4,
         [&](Elements &inner, ValueRange at) { return ofKeyHead(inner, op.getValues(), at); });
    hook(source.getKeyCount(), 1, [&](Elements &inner, ValueRange sequence) {
      Value count = kernel.size(keys[2]);
      if (!op.getKeyLength())
        return count;
      Value length = perSequence(inner, op.getKeyLength(), sequence);
      return inner.apply(Function::Min, ValueRange{count, length});
    });
    hook(source.getFirstPosition(), 1, [&](Elements &inner, ValueRange sequence) {
      return op.getOffset() ? perSequence(inner, op.getOffset(), sequence) : kernel.intConstant(0);
    });
    auto epilogue = [&](Elements &inner, ValueRange at) {
      Value flat = inner.flatten(indexOf(op, at.drop_back()), shape), mean = at.back();
      Value result = job.rootAt(inner, flat, mean);
      // A weighted mean of f16 values is within their range.
      if (result != mean || !type.getElement().isF16())
        job.expectStorable(inner, result);
      return result;
    };
    hook(source.getEpilogue(), 4, epilogue, kernel.getF32Type());
    return source;
  }

  Rules rules() override {
    return {.mask = op.getMask(),
            .score = op.getScore(),
            .positionsMayBeNegative = static_cast<bool>(op.getOffset()),
            .hidingBias = -INFINITY,
            .hiddenScore = -INFINITY};
  }

  Value visible(const Query &query, Value key) override {
    return optionalAt(op.getVisible(), {query.token, query.head, query.index, key});
  }
  Value slope(Value /*head*/) override {
    llvm::reportFatalInternalError("graph.attention has no ALiBi, as its verifier says");
  }
  Value bias(const Query &query, Value key) override {
    return optionalAt(op.getBias(), {query.token, query.head, query.index, key});
  }
  Value sink(Value head) override { return optionalAt(op.getSinks(), head); }

  void checkScore(Value score, function_ref<Value()> isVisible) override {
    std::optional<ArrayRef<float>> bounds = op.getScoreRange();
    if (!bounds)
      return;
    float lowest = bounds->front(), highest = bounds->back();
    Elements elements(kernel);
    Value isLow = elements.apply(Function::Less, ValueRange{score, kernel.floatConstant(lowest)});
    Value isHigh = elements.apply(Function::Less, ValueRange{kernel.floatConstant(highest), score});
    // Only a score that is outside needs its mask here.
    Value holds = elements.choose(
        elements.apply(Function::Or, ValueRange{isLow, isHigh}), kernel.getI1Type(),
        [&](Elements &inner) { return inner.apply(Function::Not, isVisible()); },
        [&](Elements &) -> Value {
          return arith::ConstantOp::create(kernel, kernel.getBoolAttr(true));
        });
    std::string message =
        fmt::format("a finite fill hides keys only beside scores from {:g} to {:g}, "
                    "and a score is outside that range; fill with -inf",
                    lowest, highest);
    elements.expect(holds, kernel.program.faultOf(op, message, {}));
  }

private:
  static Index indexOf(Value tensor, ValueRange at) {
    Index index(at);
    for (auto [position, size] : llvm::zip_equal(index, shapeOf(tensor)))
      if (size.is(1))
        position = Value();
    return index;
  }

  static Value elementAt(Elements &elements, Value tensor, ValueRange at) {
    return elements.at(tensor, indexOf(tensor, at));
  }

  Value optionalAt(Value tensor, ValueRange at) {
    Elements elements(kernel);
    return tensor ? elementAt(elements, tensor, at) : Value();
  }

  /// `at` has a group of heads.
  Value ofKeyHead(Elements &elements, Value tensor, ValueRange at) {
    Index index = indexOf(tensor, at);
    if (!sharing.asConstant())
      index[1] = elements.quotient(index[1], sharing);
    return elements.at(tensor, index);
  }

  /// Limited so that its sum with a position and a mask's size fits 32 bits.
  Value perSequence(Elements &elements, Value tensor, ValueRange sequence) {
    Dim limit = kernel.program.dim(llm::maxPosition);
    Value value = elementAt(elements, tensor, sequence);
    Type type = value.getType();
    value = elements.apply(Function::Min, ValueRange{value, elements.constant(limit, type)});
    value = elements.apply(Function::Max, ValueRange{value, elements.constant(-limit, type)});
    return elements.apply(Function::Cast, value, kernel.getI32Type());
  }

  /// A bare softmax of hidden keys is NaN. With no keys at all, the product after it is empty.
  Value unseen() {
    Value zero = kernel.floatConstant(0);
    if (!op.getBare())
      return zero;
    Elements elements(kernel);
    Value hasKeys =
        elements.apply(Function::Less, ValueRange{kernel.intConstant(0), kernel.size(keys[2])});
    return elements.apply(Function::Select, ValueRange{hasKeys, kernel.floatConstant(NAN), zero});
  }

  GraphKernel &kernel;
  graph::AttentionOp op;
  ArrayRef<Dim> shape, keys;
  /// Query heads for each KV head.
  Dim sharing;
};

} // namespace

void buildAttention(GraphProgram &program, const Job &job, graph::AttentionOp attention) {
  ArrayRef<Dim> result = shapeOf(attention), keys = shapeOf(attention.getKeys());
  program.require(attention.getLoc(), -max(result[2], keys[2]) + llm::maxPosition,
                  "{} queries and {} keys are too many", {result[2], keys[2]});
  FailureOr<ConfigAttr> config = program.configOf<AttentionShapeAttr>(attention, "attention");
  if (failed(config))
    return program.fail();
  auto shape = cast<AttentionShapeAttr>(config->getShape());
  Type element = attentionOperandType(program.activations, elementOf(attention));

  GraphKernel kernel(program, attention.getLoc(), Role::Attention, "attention",
                     shape.getWaves() * program.waveSize());
  kernel.setConfig(*config);
  GraphAttention lowering(kernel, attention);
  attend(kernel, lowering.buildSource(job, kernel.getType<AttentionSourceType>(shape, element)),
         lowering);
  Dim tiles = ceilDiv(result[2] * lowering.headsTogether(), shape.getQueries());
  kernel.launchGuarded(
      {result[0] * lowering.headGroups() * tiles, ceilDiv(result[3], shape.getValueDim())});
}

} // namespace ingot::kernel
