#include "codegen/lowering/AttentionHooks.h"

#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::kernel {
namespace {

using arith::CmpIPredicate;
using llm::MaskKind;

/// Builds one region that starts with the fields of a query.
///
/// No part of a mask or a score can be overlooked: a new kind of term, a new field of a clause and
/// a new parameter of the score each stop this class from compiling.
class QueryRegion {
public:
  QueryRegion(KernelBuilder &kernel, AttentionOperands &operands, Region &region, TypeRange extra)
      : kernel(kernel), operands(operands), rules(operands.rules()) {
    SmallVector<Type> types(AttentionOp::queryFields, kernel.getI32Type());
    llvm::append_range(types, extra);
    block = kernel.createBlock(&region, {}, types,
                               SmallVector<Location>(types.size(), kernel.getLoc()));
    ValueRange fields = block->getArguments();
    query = {fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]};
  }

  void buildRanges() {
    SmallVector<Value> results;
    SmallVector<llm::Clause> clauses = *llm::toClauses(rules.mask);
    for (const auto &[ahead, window, first, chunks, spans, tensor] : clauses) {
      Value begin = kernel.intConstant(0), end = kernel.intConstant(first.value_or(INT32_MAX));
      auto raiseBegin = [&](Value bound) {
        begin = kernel.createOrFold<arith::MaxSIOp>(begin, bound);
      };
      auto lowerEnd = [&](Value bound) { end = kernel.createOrFold<arith::MinSIOp>(end, bound); };
      if (ahead)
        lowerEnd(plus(position(), *ahead + 1));
      if (window)
        raiseBegin(plus(position(), 1 - *window));
      for (int64_t size : chunks) {
        Value start = chunkStart(size);
        raiseBegin(start);
        lowerEnd(plus(start, size));
      }
      if (spans) {
        raiseBegin(query.spanBegin);
        lowerEnd(query.spanEnd);
      }
      results.append({begin, end, truth(!tensor)});
    }
    YieldOp::create(kernel, results);
  }

  void buildVisible() { YieldOp::create(kernel, isVisible(rules.mask)); }

  void buildScore() {
    static_assert(
        std::is_invocable_v<decltype(llm::ScoreAttr::verify), function_ref<InFlightDiagnostic()>,
                            FloatAttr, FloatAttr, FloatAttr>,
        "#llm.score has changes other than scale, softcap and alibi: lower them here");
    llm::ScoreAttr changes = rules.score;
    Value score = block->getArguments().back();
    if (changes.getSoftcap() == 0)
      score = times(score, changes.getScale());
    else
      score = times(
          math::TanhOp::create(kernel, times(score, changes.getScale() / changes.getSoftcap())),
          changes.getSoftcap());
    if (changes.getAlibi() != 0)
      score = arith::AddFOp::create(kernel, score, alibi());
    operands.checkScore(score, [&] { return isVisible(rules.mask); });
    if (Value bias = operands.bias(query, key()))
      score = addBias(score, bias);
    YieldOp::create(kernel, score);
  }

private:
  Value position() const {
    return rules.positions == llm::QueryPositions::AfterCache ? query.position : query.index;
  }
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
    Value into = arith::RemSIOp::create(kernel, position(), kernel.intConstant(size));
    if (rules.positionsMayBeNegative) {
      Value isBelow =
          arith::CmpIOp::create(kernel, CmpIPredicate::slt, into, kernel.intConstant(0));
      into = arith::SelectOp::create(kernel, isBelow, plus(into, size), into);
    }
    return arith::SubIOp::create(kernel, position(), into);
  }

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
      return keyIsIn(query.spanBegin, query.spanEnd);
    case MaskKind::Tensor:
      return operands.visible(query, key());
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
    Value slope = operands.slope(query.head);
    Value distance = arith::SubIOp::create(kernel, key(), position());
    return arith::MulFOp::create(kernel, slope,
                                 arith::SIToFPOp::create(kernel, kernel.getF32Type(), distance));
  }

  /// The bias's hidden value is selected on: added, fp8's -120 would hide nothing.
  Value addBias(Value score, Value bias) {
    Value hides = arith::CmpFOp::create(kernel, arith::CmpFPredicate::OLE, bias,
                                        kernel.floatConstant(rules.hidingBias));
    Value biased = arith::AddFOp::create(kernel, score, bias);
    return arith::SelectOp::create(kernel, hides, kernel.floatConstant(rules.hiddenScore), biased);
  }

  KernelBuilder &kernel;
  AttentionOperands &operands;
  AttentionOperands::Rules rules;
  Block *block;
  AttentionOperands::Query query;
};

} // namespace

void attend(KernelBuilder &kernel, Value source, AttentionOperands &operands) {
  auto lowered = AttentionOp::create(kernel, source);
  OpBuilder::InsertionGuard guard(kernel);
  Type i32 = kernel.getI32Type(), f32 = kernel.getF32Type();
  QueryRegion(kernel, operands, lowered.getRanges(), {}).buildRanges();
  QueryRegion(kernel, operands, lowered.getVisible(), i32).buildVisible();
  QueryRegion(kernel, operands, lowered.getScore(), {i32, f32}).buildScore();

  Value head = kernel.createBlock(&lowered.getSink(), {}, i32, kernel.getLoc())->getArgument(0);
  Value sink = operands.sink(head);
  YieldOp::create(kernel, sink ? sink : kernel.floatConstant(operands.rules().hiddenScore));
}

} // namespace ingot::kernel
