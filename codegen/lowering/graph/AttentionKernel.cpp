// Lowers `graph.attention` to one launch, with its mask and score changes as scalar regions.
#include "codegen/lowering/graph/GroupKernels.h"
#include "dialects/llm/Mask.h"

#include <fmt/format.h>

using namespace mlir;

namespace ingot::kernel {
namespace {

/// What one head of one sequence sees. It builds its code in one region.
class Head {
public:
  Head(Elements &elements, graph::AttentionOp op, Value flat)
      : elements(elements), kernel(elements.kernel), op(op),
        index(elements.unflatten(flat, shapeOf(op).take_front(2))) {}

  Value at(Value tensor, Value row, Value column) {
    Dim sharing = floorDiv(shapeOf(op)[1], shapeOf(tensor)[1]);
    Value head = shapeOf(tensor)[1].is(1) ? Value() : elements.quotient(index[1], sharing);
    return elements.at(tensor, {index[0], head, row, column});
  }

  /// The keys [begin, end) that a clause leaves to a query. Neither bound falls as queries rise.
  std::pair<Value, Value> interval(const llm::Clause &clause, Value query) {
    Value position = op.getOffset() ? add(query, perSequence(op.getOffset())) : query;
    Value begin = kernel.intConstant(0), end = kernel.size(shapeOf(op.getKeys())[2]);
    auto from = [&](Value bound) { begin = apply(Function::Max, begin, bound); };
    auto until = [&](Value bound) { end = apply(Function::Min, end, bound); };
    if (op.getKeyLength())
      until(perSequence(op.getKeyLength()));
    if (clause.ahead)
      until(add(position, kernel.intConstant(*clause.ahead + 1)));
    if (clause.window)
      from(add(position, kernel.intConstant(1 - *clause.window)));
    if (clause.first)
      until(kernel.intConstant(*clause.first));
    for (int64_t chunk : clause.chunks) {
      Value size = kernel.intConstant(chunk);
      Value start = apply(Function::Sub, position, apply(Function::Mod, position, size));
      from(start);
      until(add(start, size));
    }
    return {begin, end};
  }

  Value bound(ArrayRef<llm::Clause> clauses, Value query, bool ofEnd) {
    Value widest;
    for (const llm::Clause &clause : clauses) {
      auto [begin, end] = interval(clause, query);
      Value next = ofEnd ? end : begin;
      widest = widest ? apply(ofEnd ? Function::Max : Function::Min, widest, next) : next;
    }
    return widest;
  }

  /// A hidden key's score is -inf.
  Value score(ArrayRef<llm::Clause> clauses, Value query, Value key, Value product) {
    Value score = apply(Function::Mul, product, kernel.floatConstant(op.getScore().getScale()));
    if (float cap = op.getScore().getSoftcap(); cap != 0) {
      score = elements.apply(Function::Tanh,
                             apply(Function::Mul, score, kernel.floatConstant(1 / cap)));
      score = apply(Function::Mul, score, kernel.floatConstant(cap));
    }
    Value hidden = kernel.floatConstant(-INFINITY), visible;
    for (const llm::Clause &clause : clauses) {
      auto [begin, end] = interval(clause, query);
      Value holds = apply(Function::And, apply(Function::LessEqual, begin, key),
                          apply(Function::Less, key, end));
      if (clause.tensor)
        holds = apply(Function::And, holds, at(op.getVisible(), query, key));
      visible = visible ? apply(Function::Or, visible, holds) : holds;
    }
    if (std::optional<ArrayRef<float>> range = op.getScoreRange())
      expectWithin(*range, score, visible);
    if (op.getBias()) {
      Value bias = at(op.getBias(), query, key);
      score = add(score, bias);
      Value isHidden = apply(Function::Equal, bias, hidden);
      visible = apply(Function::And, visible, elements.apply(Function::Not, isHidden));
    }
    return elements.apply(Function::Select, ValueRange{visible, score, hidden});
  }

  Value sink() {
    return op.getSinks() ? elements.at(op.getSinks(), {index[1]}) : kernel.floatConstant(-INFINITY);
  }

private:
  Value apply(Function function, Value a, Value b) {
    return elements.apply(function, ValueRange{a, b});
  }
  Value add(Value a, Value b) { return apply(Function::Add, a, b); }

  void expectWithin(ArrayRef<float> range, Value score, Value visible) {
    Value isOutside =
        apply(Function::Or, apply(Function::Less, score, kernel.floatConstant(range[0])),
              apply(Function::Less, kernel.floatConstant(range[1]), score));
    std::string message =
        fmt::format("a finite fill hides keys only beside scores from {:g} to {:g}, "
                    "and a score is outside that range; fill with -inf",
                    range[0], range[1]);
    elements.expect(elements.apply(Function::Not, apply(Function::And, visible, isOutside)),
                    kernel.program.faultOf(op, message, {}));
  }

  /// Limited so that its sum with a position and a mask's size fits 32 bits.
  Value perSequence(Value tensor) {
    Dim limit = kernel.program.dim(llm::maxPosition);
    Value value = elements.at(tensor, {index[0]});
    value = apply(Function::Min, value, elements.constant(limit, value.getType()));
    value = apply(Function::Max, value, elements.constant(-limit, value.getType()));
    return elements.apply(Function::Cast, value, kernel.getI32Type());
  }

  Elements &elements;
  GraphKernel &kernel;
  graph::AttentionOp op;
  Index index;
};

/// How much of a head a workgroup holds at once.
int64_t pieceOf(Dim size, int64_t multiple, int64_t most) {
  int64_t elements = std::max<int64_t>(size.asConstant().value_or(most / 2), 1);
  return std::min<int64_t>(llvm::alignTo(elements, multiple), most);
}

} // namespace

void buildAttention(GraphProgram &program, const Job &job, graph::AttentionOp attention) {
  ArrayRef<Dim> shape = shapeOf(attention), keys = shapeOf(attention.getKeys());
  program.require(attention.getLoc(), -max(shape[2], keys[2]) + llm::maxPosition,
                  "{} queries and {} keys are too many", {shape[2], keys[2]});
  SmallVector<llm::Clause> clauses = *llm::toClauses(attention.getMask());
  Type element =
      elementOf(attention).isBF16() ? elementOf(attention) : program.operandType(attention);
  element = element.isFloat() ? element : Float16Type::get(attention.getContext());
  int64_t most = 256 * 8 / element.getIntOrFloatBitWidth();
  int64_t chunk = pieceOf(keys[3], llm::blockElements, most);
  int64_t slice = pieceOf(shape[3], matrixSize, most);

  GraphKernel kernel(program, attention.getLoc(), Role::Attention, "attention",
                     dev::denseWaves * program.waveSize());
  Value fault =
      program.faultOf(attention, "a query, a key or a value is beyond the range of float16", {});
  auto op = DenseAttentionOp::create(
      kernel, TypeRange(),
      ValueRange{kernel.size(shape[2]), kernel.size(keys[3]), kernel.size(shape[3]),
                 kernel.parameter(program.faultWord()), kernel.parameter(fault)});
  op.setElement(element);
  op.setSizes(ArrayRef<int64_t>{chunk, slice, attention.getBare()});

  Elements elements(kernel);
  unsigned region = 0;
  auto hook = [&](unsigned indices, llvm::function_ref<Value(Head &, ValueRange)> body,
                  TypeRange more = {}) {
    auto withHead = [&](Elements &inner, ValueRange arguments) {
      Head head(inner, attention, arguments[0]);
      return body(head, arguments.drop_front());
    };
    elements.hook(op, region++, indices, withHead, more);
  };
  for (Value tensor : {attention.getQueries(), attention.getKeys(), attention.getValues()})
    hook(3, [&](Head &head, ValueRange at) { return head.at(tensor, at[0], at[1]); });
  for (bool ofEnd : {false, true})
    hook(2, [&](Head &head, ValueRange query) { return head.bound(clauses, query[0], ofEnd); });
  hook(
      3, [&](Head &head, ValueRange at) { return head.score(clauses, at[0], at[1], at[2]); },
      kernel.getF32Type());
  hook(1, [](Head &head, ValueRange) { return head.sink(); });

  Dim heads = shape[0] * shape[1];
  elements.hook(
      op, region, 3,
      [&](Elements &inner, ValueRange at) {
        Value result = at[3];
        // With no keys at all, the product after a softmax is an empty sum.
        if (attention.getBare()) {
          Value hasKeys =
              inner.apply(Function::Less, ValueRange{kernel.intConstant(0), kernel.size(keys[2])});
          result =
              inner.apply(Function::Select, ValueRange{hasKeys, result, kernel.floatConstant(0)});
        }
        return job.finish(inner, inner.flatten({at[0], at[1], at[2]}, {heads, shape[2], shape[3]}),
                          result);
      },
      kernel.getF32Type());
  kernel.launch({heads * ceilDiv(shape[2], dev::denseColumns), ceilDiv(shape[3], slice)});
}

} // namespace ingot::kernel
