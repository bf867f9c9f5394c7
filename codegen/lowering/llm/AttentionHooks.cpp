#include "codegen/lowering/llm/AttentionHooks.h"

#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

using arith::CmpIPredicate;
using llm::MaskKind;

/// Equals `hiddenScore` of the device library.
Value hiddenScore(LlmKernel &kernel) {
  return kernel.floatConstant(llm::hiddenBias(kernel.getF32Type()).convertToFloat());
}

/// Builds one region that starts with the fields of a query.
class QueryRegion {
public:
  QueryRegion(LlmKernel &kernel, llm::AttentionOp source, Region &region, TypeRange extra)
      : kernel(kernel), source(source) {
    SmallVector<Type> types(AttentionOp::queryFields, kernel.getI32Type());
    llvm::append_range(types, extra);
    block = kernel.createBlock(&region, {}, types,
                               SmallVector<Location>(types.size(), kernel.getLoc()));
  }

  void buildRanges() {
    SmallVector<Value> results;
    SmallVector<llm::Clause> clauses = *llm::toClauses(source.getMask());
    for (const llm::Clause &clause : clauses) {
      Value begin = kernel.intConstant(0),
            end = kernel.intConstant(clause.first.value_or(INT32_MAX));
      auto raiseBegin = [&](Value bound) {
        begin = kernel.createOrFold<arith::MaxSIOp>(begin, bound);
      };
      auto lowerEnd = [&](Value bound) { end = kernel.createOrFold<arith::MinSIOp>(end, bound); };
      if (clause.ahead)
        lowerEnd(plus(position(), *clause.ahead + 1));
      if (clause.window)
        raiseBegin(plus(position(), 1 - *clause.window));
      for (int64_t size : clause.chunks) {
        Value start = chunkStart(size);
        raiseBegin(start);
        lowerEnd(plus(start, size));
      }
      if (clause.spans) {
        raiseBegin(spanBegin());
        lowerEnd(spanEnd());
      }
      results.append({begin, end, truth(!clause.tensor)});
    }
    YieldOp::create(kernel, results);
  }

  void buildVisible() { YieldOp::create(kernel, isVisible(source.getMask())); }

  void buildScore() {
    llm::ScoreAttr changes = source.getScore();
    Value score = block->getArguments().back();
    if (changes.getSoftcap() == 0)
      score = times(score, changes.getScale());
    else
      score = times(
          math::TanhOp::create(kernel, times(score, changes.getScale() / changes.getSoftcap())),
          changes.getSoftcap());
    if (changes.getAlibi() != 0)
      score = arith::AddFOp::create(kernel, score, alibi());
    if (source.getBias())
      score = addBias(score);
    YieldOp::create(kernel, score);
  }

private:
  Value token() { return block->getArgument(0); }
  Value head() { return block->getArgument(1); }
  Value position() {
    return block->getArgument(source.getPositions() == llm::QueryPositions::AfterCache ? 2 : 3);
  }
  Value spanBegin() { return block->getArgument(4); }
  Value spanEnd() { return block->getArgument(5); }
  Value key() { return block->getArgument(AttentionOp::queryFields); }

  Value truth(bool value) { return arith::ConstantOp::create(kernel, kernel.getBoolAttr(value)); }
  Value plus(Value value, int64_t amount) {
    return kernel.createOrFold<arith::AddIOp>(value, kernel.intConstant(amount));
  }
  Value times(Value value, float factor) {
    return arith::MulFOp::create(kernel, value, kernel.floatConstant(factor));
  }
  Value keyIs(CmpIPredicate predicate, Value bound) {
    return arith::CmpIOp::create(kernel, predicate, key(), bound);
  }
  Value keyIsIn(Value begin, Value end) {
    Value started = keyIs(CmpIPredicate::sge, begin);
    return arith::AndIOp::create(kernel, started, keyIs(CmpIPredicate::slt, end));
  }
  Value chunkStart(int64_t size) {
    return arith::SubIOp::create(
        kernel, position(), arith::RemSIOp::create(kernel, position(), kernel.intConstant(size)));
  }

  /// The tensor's element for this query and key.
  Value elementOf(Value tensor, Type type) {
    auto shape = cast<ShapedType>(tensor.getType());
    Value column = key();
    if (shape.getRank() == 3)
      column = arith::AddIOp::create(
          kernel, column,
          arith::MulIOp::create(kernel, head(), kernel.intConstant(shape.getDimSize(2))));
    return ElementOp::create(kernel, type, kernel.parameter(kernel.program.buffer(tensor)), token(),
                             column, llm::rowWidth(shape));
  }

  /// The switch has no default, so a new term does not build until it is lowered.
  Value isVisible(llm::MaskAttr mask) {
    switch (mask.getKind()) {
    case MaskKind::Full:
      return truth(true);
    case MaskKind::Causal:
    case MaskKind::Ahead:
      return keyIs(CmpIPredicate::sle, plus(position(), mask.getSize()));
    case MaskKind::Window:
      return keyIs(CmpIPredicate::sgt, plus(position(), -mask.getSize()));
    case MaskKind::Chunked: {
      Value start = chunkStart(mask.getSize());
      return keyIsIn(start, plus(start, mask.getSize()));
    }
    case MaskKind::First:
      return keyIs(CmpIPredicate::slt, kernel.intConstant(mask.getSize()));
    case MaskKind::Spans:
      return keyIsIn(spanBegin(), spanEnd());
    case MaskKind::Tensor:
      return elementOf(source.getVisible(), kernel.getI1Type());
    case MaskKind::And:
      return join<arith::AndIOp>(mask.getOperands());
    case MaskKind::Or:
      return join<arith::OrIOp>(mask.getOperands());
    }
    llvm_unreachable("unknown mask term");
  }

  template <class Op>
  Value join(ArrayRef<llm::MaskAttr> terms) {
    Value joined = isVisible(terms.front());
    for (llm::MaskAttr term : terms.drop_front())
      joined = Op::create(kernel, joined, isVisible(term));
    return joined;
  }

  Value alibi() {
    SmallVector<float> slopes = source.getScore().alibiSlopes(source.getType().getDimSize(1));
    Value table =
        kernel.parameter(kernel.program.table("alibi_slopes", kernel.getDenseF32ArrayAttr(slopes)));
    Value slope =
        ElementOp::create(kernel, kernel.getF32Type(), table, head(), kernel.intConstant(0), 1);
    Value distance = arith::SubIOp::create(kernel, key(), position());
    return arith::MulFOp::create(kernel, slope,
                                 arith::SIToFPOp::create(kernel, kernel.getF32Type(), distance));
  }

  /// The bias's hidden value is selected on: added, fp8's -120 would hide nothing.
  Value addBias(Value score) {
    Value bias = elementOf(source.getBias(), kernel.getF32Type());
    auto stored = cast<FloatType>(source.getBias().getType().getElementType());
    Value hides =
        arith::CmpFOp::create(kernel, arith::CmpFPredicate::OLE, bias,
                              kernel.floatConstant(llm::hiddenBias(stored).convertToFloat()));
    Value biased = arith::AddFOp::create(kernel, score, bias);
    return arith::SelectOp::create(kernel, hides, hiddenScore(kernel), biased);
  }

  LlmKernel &kernel;
  llm::AttentionOp source;
  Block *block;
};

void buildSink(LlmKernel &kernel, llm::AttentionOp source, Region &region) {
  Value head =
      kernel.createBlock(&region, {}, kernel.getI32Type(), kernel.getLoc())->getArgument(0);
  if (!source.getSinks()) {
    YieldOp::create(kernel, hiddenScore(kernel));
    return;
  }
  Value sinks = kernel.parameter(kernel.program.vector(source.getSinks()));
  YieldOp::create(
      kernel, ElementOp::create(kernel, kernel.getF32Type(), sinks, head, kernel.intConstant(0), 1)
                  .getResult());
}

} // namespace

void buildAttentionHooks(LlmKernel &kernel, llm::AttentionOp source, AttentionOp lowered) {
  OpBuilder::InsertionGuard guard(kernel);
  Type key = kernel.getI32Type(), product = kernel.getF32Type();
  QueryRegion(kernel, source, lowered.getRanges(), {}).buildRanges();
  QueryRegion(kernel, source, lowered.getVisible(), key).buildVisible();
  QueryRegion(kernel, source, lowered.getScore(), {key, product}).buildScore();
  buildSink(kernel, source, lowered.getSink());
}

} // namespace ingot::kernel
