// Turns an attention's mask tensor and bias into mask terms, as far as that is proved for all
// sizes.
//
// The formula of one element gives the condition under which a key is visible. Its conjuncts that
// bound k - q become `causal`, `ahead` and `window`. The others stay in a tensor.
#include "compiler/raise/DecoderStep.h"
#include "compiler/raise/Raising.h"
#include "dialects/llm/Mask.h"

#include <cmath>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

using llm::MaskAttr;
using llm::MaskKind;

constexpr size_t searched = 64;

/// What a bias does to the keys.
struct Hiding {
  /// Where this is false, the bias is one of `levels` or less.
  Term shown;
  SmallVector<double, 2> levels;
  /// Whether the bias is 0 wherever `shown` holds.
  bool isOnlyMask = true;

  bool hasFiniteLevel() const {
    return llvm::any_of(levels, [](double level) { return std::isfinite(level); });
  }
};

/// The keys with q - behind <= k <= q + ahead, where q counts this run's queries. A null bound is
/// absent.
struct Bounds {
  Dim ahead;
  Dim behind;
  SmallVector<Term> others;
};

class MaskRecovery {
public:
  MaskRecovery(GraphFacts &facts, AttentionOp attention, bool isDecoder)
      : attention(attention), isDecoder(isDecoder), elements(facts), builder(attention),
        shape(shapeOf(attention.getBias() ? attention.getBias() : attention.getVisible())),
        index(elements.variables(shape)) {}

  void run() {
    if (Value visible = attention.getVisible(); visible && isConjunction(attention.getMask()))
      recoverVisible(visible);
    if (Value bias = attention.getBias())
      recoverBias(bias);
    for (MutableOperandRange operand : {attention.getVisibleMutable(), attention.getBiasMutable()})
      for (OpOperand &tensor : operand)
        tensor.set(builder.broadcast(narrowed(tensor.get()), shape));
  }

private:
  static bool isConjunction(MaskAttr mask) { return !mask.contains(MaskKind::Or); }

  /// The tensor with a size of 1 along each axis on which it does not depend.
  Value narrowed(Value tensor) {
    Term term = elements.at(tensor, index);
    while (auto broadcast = tensor.getDefiningOp<BroadcastOp>())
      tensor = broadcast.getInput();
    for (int64_t axis : llvm::seq(3))
      if (!term->mentions(index[axis]))
        tensor = builder.slice(tensor, axis, builder.dim(0), min(shapeOf(tensor)[axis], 1));
    return tensor;
  }

  /// A score can make up for f16's lowest value, so a plain graph keeps that as a bias. A decoder
  /// needs the mask, and in a step of one token has no later key to hide.
  bool hides(double level) {
    bool isHalf = elementOf(attention).isF16() || elementOf(attention.getBias()).isF16();
    Type type = isHalf && isDecoder ? builder.getF16Type() : builder.getBF16Type();
    // The lowest bf16 is just above the lowest f32, so it serves for both.
    return level <=
           -APFloat::getLargest(cast<FloatType>(type).getFloatSemantics()).convertToDouble();
  }

  Hiding hidingOf(Term bias) {
    if (std::optional<double> level = bias->asConstant(); level && hides(*level))
      return {elements.truth(false), {*level}};
    if (!bias->is(Function::Select) && !bias->is(Function::Add))
      return {elements.truth(true), {}, bias->asConstant() == 0};

    Hiding first = hidingOf(bias->operands[bias->operands.size() - 2]);
    Hiding second = hidingOf(bias->operands.back());
    Hiding joined = {nullptr, first.levels, first.isOnlyMask && second.isOnlyMask};
    llvm::append_range(joined.levels, second.levels);
    if (bias->is(Function::Select)) {
      joined.shown =
          elements.select(bias->operands[0], first.shown, second.shown, builder.getI1Type());
      return joined;
    }
    joined.shown = elements.both(first.shown, second.shown);
    // A key that both hide gets the sum.
    if (!first.levels.empty() && !second.levels.empty())
      joined.levels.push_back(-INFINITY);
    return joined;
  }

  Bounds boundsOf(Term shown) {
    Bounds bounds;
    Dim distance = index[3] - index[2];
    auto tighten = [&](Dim &bound, Dim other) {
      bound = elements.prover.simplify(bound ? min(bound, other) : other);
    };
    for (Term conjunct : conjunctsOf(shown)) {
      Dim condition =
          conjunct->kind == TermKind::Holds && !distance.asConstant() ? conjunct->dim : nullptr;
      if (condition && !elements.hasVariable(condition + distance))
        tighten(bounds.ahead, condition + distance);
      else if (condition && !elements.hasVariable(condition - distance))
        tighten(bounds.behind, condition - distance);
      else
        bounds.others.push_back(conjunct);
    }
    return bounds;
  }

  /// Whether every query is proved to see a key: the last one that its bounds allow.
  bool fillsEveryRow(const Bounds &bounds) {
    if (!bounds.others.empty() || attention.getMask().getKind() != MaskKind::Full ||
        attention.getKeyLength())
      return false;
    Dim last = bounds.ahead ? min(shape[3] - 1, index[2] + bounds.ahead) : shape[3] - 1;
    return elements.prover.proves(last) &&
           (!bounds.behind || elements.prover.proves(last - index[2] + bounds.behind));
  }

  /// Positions of the first query with which the bounds may be terms, the best first.
  SmallVector<Dim> possibleOffsets(const Bounds &bounds) {
    MaskKind kind = attention.getMask().getKind();
    if (kind != MaskKind::Full && kind != MaskKind::Tensor) {
      if (!attention.getOffset())
        return {builder.dim(0)};
      Term offset = elements.at(attention.getOffset(), index[0]);
      bool isKnown = offset->kind == TermKind::Integer && !elements.hasVariable(offset->dim);
      return isKnown ? SmallVector<Dim>{offset->dim} : SmallVector<Dim>();
    }
    Dim past = elements.prover.simplify(shape[3] - shape[2]);
    if (!bounds.ahead || bounds.ahead == past)
      return {past, builder.dim(0)};
    return {builder.dim(0), past};
  }

  /// Adds to the mask as many of the bounds as terms can state. True if that is all of them.
  bool addBounds(const Bounds &bounds) {
    if (!bounds.ahead && !bounds.behind)
      return true;
    SmallVector<MaskAttr> best;
    Dim bestOffset;
    for (Dim offset : possibleOffsets(bounds)) {
      SmallVector<MaskAttr> terms;
      auto add = [&](MaskKind kind, Dim size, int64_t least) {
        int64_t value = elements.prover.simplify(size).asConstant().value_or(-1);
        if (value >= least && value <= llm::maxPosition)
          terms.push_back(MaskAttr::get(builder.getContext(), kind, value));
      };
      if (bounds.ahead)
        add(MaskKind::Ahead, bounds.ahead - offset, 0);
      if (bounds.behind)
        add(MaskKind::Window, bounds.behind + offset + 1, 1);
      if (terms.size() > best.size())
        std::tie(best, bestOffset) = std::pair(terms, offset);
    }
    if (best.empty())
      return false;
    bool isComplete = best.size() == (bounds.ahead && bounds.behind ? 2U : 1U);
    best.push_back(attention.getMask());
    attention.setMaskAttr(llm::simplify(MaskAttr::allOf(best)));
    attention.getOffsetMutable().clear();
    if (!bestOffset.is(0))
      attention.getOffsetMutable().assign(builder.fill(bestOffset, builder.getI64Type(), shape[0]));
    return isComplete;
  }

  /// A tensor near `source` that holds where all conditions do, or null.
  Value findTensor(Value source, ArrayRef<Term> conditions) {
    SmallVector<Value> near = llvm::filter_to_vector(ancestorsOf(source, searched), [&](Value one) {
      auto repeats = [](auto sizes) {
        auto [size, whole] = sizes;
        return size == whole || size.is(1);
      };
      return rankOf(one) <= 4 && elementOf(one).isInteger(1) &&
             llvm::all_of(llvm::zip(llvm::reverse(shapeOf(one)), llvm::reverse(shape)), repeats);
    });
    SmallVector<Term> missing(conditions);
    Value all;
    for (Value candidate : near) {
      Value tensor = builder.broadcast(candidate, shape);
      for (bool isNegated : {false, true}) {
        Term term = elements.at(tensor, index);
        SmallVector<Term> given = conjunctsOf(isNegated ? elements.negate(term) : term);
        auto isMissing = [&](Term conjunct) { return llvm::is_contained(missing, conjunct); };
        if (given.empty() || !llvm::all_of(given, isMissing))
          continue;
        llvm::erase_if(missing, [&](Term one) { return llvm::is_contained(given, one); });
        Value part = isNegated ? builder.map(Function::Not, narrowed(tensor)) : narrowed(tensor);
        all = all ? builder.map(Function::And, {all, part}) : part;
      }
    }
    return missing.empty() ? builder.broadcast(all, shape) : nullptr;
  }

  void setVisible(Value visible) {
    SmallVector<MaskAttr> terms;
    attention.getMask().walk([&](MaskAttr term) {
      if (term.getKind() != MaskKind::And && term.getKind() != MaskKind::Tensor)
        terms.push_back(term);
    });
    terms.push_back(
        MaskAttr::get(builder.getContext(), visible ? MaskKind::Tensor : MaskKind::Full));
    attention.setMaskAttr(llm::simplify(terms.size() == 1 ? terms[0] : MaskAttr::allOf(terms)));
    attention.getVisibleMutable().clear();
    if (visible)
      attention.getVisibleMutable().assign(visible);
  }

  void recoverVisible(Value visible) {
    Bounds bounds = boundsOf(elements.at(visible, index));
    if (!addBounds(bounds))
      return;
    if (bounds.others.empty())
      setVisible(nullptr);
    else if (Value rest = findTensor(visible, bounds.others))
      setVisible(rest);
  }

  void recoverBias(Value bias) {
    Hiding hiding = hidingOf(elements.at(bias, index));
    Bounds bounds = boundsOf(hiding.shown);
    // A finite level hides a key only beside a key without one.
    bool mayFillRows = hiding.hasFiniteLevel() && !(hiding.isOnlyMask && fillsEveryRow(bounds));
    if (!isConjunction(attention.getMask()) || (mayFillRows && !canAverage(hiding, bounds)))
      return;

    MaskAttr before = attention.getMask();
    bool isComplete = addBounds(bounds) && hiding.isOnlyMask;
    if (mayFillRows && attention.getMask() != before)
      averageHiddenRows(bias, hiding.levels.front());
    if (!isComplete)
      return;
    if (!bounds.others.empty()) {
      Value rest = findTensor(bias, bounds.others);
      if (!rest)
        return;
      if (Value visible = attention.getVisible())
        rest = builder.map(Function::And, {visible, rest});
      setVisible(rest);
    }
    attention.getBiasMutable().clear();
  }

  /// Whether a row that sees no key weighs all keys alike, and there are tiles to skip in return.
  bool canAverage(const Hiding &hiding, const Bounds &bounds) {
    return (bounds.ahead || bounds.behind) && hiding.isOnlyMask && llvm::all_equal(hiding.levels) &&
           hiding.levels.front() < std::numeric_limits<float>::lowest() / 2 &&
           attention.getMask().getKind() == MaskKind::Full && !attention.getKeyLength() &&
           !attention.getSinks();
  }

  /// Gives each row in which `bias` is `level` throughout the mean of the values.
  void averageHiddenRows(Value bias, double level) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(attention);
    auto uses = llvm::to_vector(llvm::make_pointer_range(attention->getUses()));

    Value largest = builder.reduce(Reduction::Max, narrowed(bias), 3);
    Value seesKey = builder.less(builder.like(largest, level), largest);
    Value mean = builder.reduce(Reduction::Mean, attention.getValues(), 2);
    Shape grouped(shapeOf(mean)), heads(shapeOf(mean));
    grouped[2] = floorDiv(shape[1], grouped[1]);
    heads[1] = shape[1];
    mean = builder.reshape(builder.broadcast(mean, grouped), heads);
    Value result = builder.where(seesKey, attention, mean);
    for (OpOperand *use : uses)
      use->set(result);
  }

  AttentionOp attention;
  bool isDecoder;
  Elements elements;
  graph::Builder builder;
  /// Of the scores: batch, head, query, key.
  Shape shape;
  Shape index;
};

} // namespace

void recoverMasks(GraphFacts &facts) {
  bool isDecoder = hasDecoderInputs(facts.graph);
  for (AttentionOp attention : allOps<AttentionOp>(facts))
    if (attention.getBias() || attention.getVisible())
      MaskRecovery(facts, attention, isDecoder).run();
}

} // namespace ingot::raise
