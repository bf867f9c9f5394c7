#include "compiler/raise/DecoderMask.h"

#include "dialects/llm/Mask.h"

#include <cmath>

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

using llm::MaskAttr;
using llm::MaskKind;

/// A later key is hidden if its bias is this far below its row's largest, as older exports have it.
/// In a step of one token, the graph does not see that key either.
constexpr float negligibleBias = -1e4;
/// An earlier key keeps any bias above this.
constexpr float lowestBias = -1e30;
/// A row whose largest bias is below this has lost its scores in the rounding.
constexpr double absorbingBias = -6e4;
/// What the table has for a hidden key.
constexpr float storedHidden = 4 * lowestBias;

/// Whether keys are hidden by a fill that scores can reach. Only a plain graph checks that they
/// don't. Scores in f16 end at its lowest value, and others far above `unreachable`.
bool hasShallowFill(AttentionOp attention) {
  constexpr double unreachable = -1e20, nearLowestHalf = -65400;
  return attention.getScoreRange() &&
         attention.getScoreRange()->front() >
             (elementOf(attention).isF16() ? nearLowestHalf : unreachable);
}

tl::unexpected<Error> refuseShallowFill(AttentionOp attention) {
  return cannotConvert(attention,
                       "it replaces the scores of earlier keys by a finite value that "
                       "other scores can fall below; fill with -inf or the lowest float");
}

class MaskTable {
public:
  MaskTable(DecoderStep &step, AttentionOp attention) : step(step), attention(attention) {
    Elements &elements = step.elements;
    head = elements.variable(shapeOf(attention)[1]);
    key = elements.variable(step.total);
    Shape index = {elements.dim(0), head, step.token, key};
    bias = attention.getBias() ? elements.at(attention.getBias(), index) : elements.number(0);
    visible =
        attention.getVisible() ? elements.at(attention.getVisible(), index) : elements.truth(true);
    if (!head.asConstant() && (bias->mentions(head) || visible->mentions(head)))
      heads = shapeOf(attention)[1].getValue();
  }

  Result<DecoderMask> build(DecoderBuilder &builder) {
    int64_t context = step.contextLength;
    if (context > maxTableElements / heads / context)
      return cannotConvert(
          attention, fmt::format("its mask is not proved to be causal or a window, and a table of "
                                 "it for {} tokens is too large; give -c {} or less",
                                 context, int64_t(std::sqrt(maxTableElements / heads))));
    for (int64_t query = 0; query < context; ++query)
      for (int64_t index = 0; index < heads; ++index)
        INGOT_TRY(addRow(query, index));
    if (hidesEarlierKey && hasShallowFill(attention))
      return refuseShallowFill(attention);

    // Tiles are skipped, and prompts cut, by the tightest terms that cover the table.
    auto term = [&](MaskKind kind, int64_t size = 0) {
      return MaskAttr::get(builder.getContext(), kind, size);
    };
    SmallVector<MaskAttr> all = {term(MaskKind::Full), term(MaskKind::Causal)};
    if (futureEnd > 0)
      all.back() = MaskAttr::anyOf({all.back(), term(MaskKind::First, futureEnd)});
    if (terms.window)
      all.push_back(term(MaskKind::Window, *terms.window));

    DecoderMask result;
    bool needsTensor = futureEnd > 0 || hidesEarlierKey;
    Value rows = builder.rowsByPosition(heads * context, std::move(values));
    if (hasBias || heads > 1) {
      result.bias = toBias(builder, rows);
    } else if (needsTensor) {
      result.visible = toVisible(builder, rows);
      all.push_back(term(MaskKind::Tensor));
    }
    result.mask = llm::simplify(MaskAttr::allOf(all));
    return result;
  }

private:
  static Value isShown(Scalar stored) {
    return arith::CmpFOp::create(stored.builder, stored.value.getLoc(), arith::CmpFPredicate::OGT,
                                 stored.value, stored.constant(2 * lowestBias).value);
  }

  static Value toVisible(DecoderBuilder &builder, Value rows) {
    Type type = cast<RankedTensorType>(rows.getType()).clone(builder.getI1Type());
    auto body = [](OpBuilder &inside, Location, ValueRange stored) {
      return isShown({inside, stored.front()});
    };
    return llm::ElementwiseOp::create(builder, type, ValueRange(rows), body);
  }

  Value toBias(DecoderBuilder &builder, Value rows) const {
    auto restore = [](Scalar stored) -> Scalar {
      Value shown = isShown(stored);
      return {stored.builder,
              arith::SelectOp::create(stored.builder, shown.getLoc(), shown, stored.value,
                                      stored.constant(-INFINITY).value)};
    };
    rows = elementwise(builder, builder.getLoc(), restore, rows);
    return heads > 1 ? builder.reshape(rows, {heads, step.contextLength}) : rows;
  }

  bool termsShow(int64_t query, int64_t index) const {
    return (!terms.ahead || index - query <= *terms.ahead) &&
           (!terms.window || query - index < *terms.window);
  }

  Status addRow(int64_t query, int64_t headIndex) {
    std::vector<double> row(step.contextLength, -INFINITY);
    for (auto [index, element] : llvm::enumerate(row)) {
      if (!termsShow(query, int64_t(index)))
        continue;
      std::array<Binding, 3> bindings = {{{step.position, query},
                                          {key, int64_t(index)},
                                          {head.asConstant() ? Dim() : head, headIndex}}};
      double shown = evaluate(visible, bindings);
      element = shown == 0 ? -INFINITY : evaluate(bias, bindings);
      if (std::isnan(shown) || !(element < INFINITY))
        return cannotConvert(attention, "its mask depends on more than the positions of the query "
                                        "and the key, such as on the tokens or on a step's size");
    }

    // Softmax ignores a constant, and the values that matter then keep their precision.
    double largest = *std::max_element(row.begin(), row.begin() + query + 1);
    if (std::isfinite(largest) && largest < absorbingBias)
      return cannotConvert(attention, fmt::format("a finite bias hides every key from position "
                                                  "{}, so its result depends on a step's size",
                                                  query));
    if (!std::isfinite(largest) && attention.getBare())
      return cannotConvert(
          attention,
          fmt::format("every key is hidden from position {}, so its softmax gives NaN", query));
    double shift = std::isfinite(largest) && !attention.getSinks() ? largest : 0;
    for (auto [index, element] : llvm::enumerate(row)) {
      bool isHidden = element - shift <= (int64_t(index) > query ? negligibleBias : lowestBias);
      values.push_back(isHidden ? storedHidden : float(element - shift));
      hasBias |= !isHidden && values.back() != 0;
      hidesEarlierKey |= isHidden && int64_t(index) <= query && termsShow(query, int64_t(index));
      if (!isHidden && int64_t(index) > query)
        futureEnd = std::max(futureEnd, int64_t(index) + 1);
    }
    return {};
  }

  DecoderStep &step;
  AttentionOp attention;
  llm::Clause terms = llm::toClauses(attention.getMask())->front();
  Dim head;
  Dim key;
  Term bias;
  Term visible;
  /// 1 if all have the same mask.
  int64_t heads = 1;
  std::vector<float> values;
  /// No query sees a later key from this position on.
  int64_t futureEnd = 0;
  bool hidesEarlierKey = false;
  bool hasBias = false;
};

} // namespace

Result<DecoderMask> convertMask(DecoderStep &step, DecoderBuilder &builder, AttentionOp attention) {
  if (Value length = attention.getKeyLength(); length && !step.startsWith(length, step.total))
    return cannotConvert(attention, "its number of keys is not proved to be that of the tokens");
  MaskAttr mask = attention.getMask();
  bool hasPositions = mask.getKind() != MaskKind::Full && mask.getKind() != MaskKind::Tensor;
  if (hasPositions && !(attention.getOffset() && step.startsWith(attention.getOffset(), step.past)))
    return cannotConvert(attention, fmt::format("its mask, {}, is not proved to place the queries "
                                                "after the cached keys",
                                                mask.str()));
  if (mask.contains(MaskKind::Window) && hasShallowFill(attention))
    return refuseShallowFill(attention);
  if (!attention.getBias() && !attention.getVisible())
    return DecoderMask{mask};

  return MaskTable(step, attention).build(builder);
}

} // namespace ingot::raise
