// Raises the rotation of an attention's queries and keys, whatever slices, negations and
// concatenations spell it. Every element of a head is checked against the formula.
#include "compiler/raise/Polynomial.h"
#include "compiler/raise/Raising.h"

using namespace mlir;
using namespace ingot::graph;

namespace ingot::raise {
namespace {

constexpr size_t searchedForRope = 32;
constexpr int64_t maxHeadSize = 1024;

/// A tensor that has an element for each batch, head and token of the rotated one.
struct Candidate {
  Value tensor;
  /// Whether its tokens come before its heads.
  bool isSwapped;

  int64_t width() const { return shapeOf(tensor).back().getValue(); }
};

struct Rotation {
  Candidate input;
  Candidate cos;
  Candidate sin;
  llm::RopePairs pairs;
  int64_t pairCount;

  int64_t first(int64_t pair) const { return pairs == llm::RopePairs::Adjacent ? 2 * pair : pair; }
  int64_t second(int64_t pair) const {
    return first(pair) + (pairs == llm::RopePairs::Adjacent ? 1 : pairCount);
  }
  /// A table has a column for each pair, or one for each element.
  int64_t stepIn(Candidate table) const { return table.width() == pairCount ? 1 : first(1); }
};

class RopeRaising {
public:
  RopeRaising(GraphFacts &facts, Value result) : facts(facts), result(result) {}

  void run() {
    SmallVector<Candidate> candidates, factors;
    for (Value near : ancestorsOf(result, searchedForRope)) {
      addCandidates(near, candidates);
      if (MapOp product = definingMap(near, Function::Mul))
        for (Value factor : product.getInputs())
          addCandidates(factor, factors);
    }
    if (factors.empty())
      return;
    for (Candidate input : candidates) {
      if (input.tensor == result || shapeOf(input.tensor).back() != shapeOf(result).back())
        continue;
      elements.emplace(facts);
      elements->stopAt(input.tensor);
      index = elements->variables(shapeOf(result));
      if (std::optional<Rotation> rotation = findRotation(input, factors))
        return replace(*rotation);
    }
  }

private:
  void addCandidates(Value tensor, SmallVectorImpl<Candidate> &list) const {
    ArrayRef<Dim> wanted = shapeOf(result), shape = shapeOf(tensor);
    if (shape.size() != 4 || shape[0] != wanted[0] || shape[3].asConstant().value_or(0) < 1 ||
        !elementOf(tensor).isFloat())
      return;
    if (shape[1] == wanted[1] && shape[2] == wanted[2])
      list.push_back({tensor, false});
    if (shape[1] == wanted[2] && shape[2] == wanted[1])
      list.push_back({tensor, true});
  }

  Term at(Candidate candidate, int64_t column) {
    Shape place = index;
    place[3] = elements->dim(column);
    if (candidate.isSwapped)
      std::swap(place[1], place[2]);
    return elements->at(candidate.tensor, place);
  }

  Term resultAt(int64_t column) { return at({result, false}, column); }

  bool turnsPair(const Rotation &rotation, int64_t pair) {
    int64_t cosColumn = pair * rotation.stepIn(rotation.cos);
    int64_t sinColumn = pair * rotation.stepIn(rotation.sin);
    if (cosColumn >= rotation.cos.width() || sinColumn >= rotation.sin.width())
      return false;
    Term cosTerm = at(rotation.cos, cosColumn), sinTerm = at(rotation.sin, sinColumn);
    if (!index[1].asConstant() && (cosTerm->mentions(index[1]) || sinTerm->mentions(index[1])))
      return false;
    Polynomial cos(cosTerm), sin(sinTerm);
    Polynomial a(at(rotation.input, rotation.first(pair)));
    Polynomial b(at(rotation.input, rotation.second(pair)));
    Type type = elementOf(result);
    return Polynomial(resultAt(rotation.first(pair))).matches(a * cos - b * sin, type) &&
           Polynomial(resultAt(rotation.second(pair))).matches(a * sin + b * cos, type);
  }

  std::optional<Rotation> findRotation(Candidate input, ArrayRef<Candidate> factors) {
    // The first element must be two products, each with an element of the input.
    Polynomial start(resultAt(0));
    Term own = at(input, 0);
    auto hasOwn = [&](const auto &summand) { return summand.first.contains(own); };
    if (start.coefficients.size() != 2 || llvm::none_of(start.coefficients, hasOwn))
      return std::nullopt;
    int64_t turned = input.width();
    while (turned > 0 && resultAt(turned - 1) == at(input, turned - 1))
      --turned;
    if (turned == 0 || turned % 2 != 0)
      return std::nullopt;

    for (llm::RopePairs pairs : {llm::RopePairs::Halves, llm::RopePairs::Adjacent}) {
      for (Candidate cos : factors) {
        for (Candidate sin : factors) {
          Rotation rotation = {input, cos, sin, pairs, turned / 2};
          if (llvm::all_of(llvm::seq(turned / 2),
                           [&](int64_t pair) { return turnsPair(rotation, pair); }))
            return rotation;
        }
      }
    }
    return std::nullopt;
  }

  void replace(const Rotation &rotation) {
    graph::Builder builder(result.getDefiningOp());
    auto aligned = [&](Candidate candidate) {
      Value tensor = candidate.tensor;
      return builder.cast(candidate.isSwapped ? builder.swapAxes(tensor, 1, 2) : tensor,
                          elementOf(result));
    };
    auto table = [&](Candidate candidate) {
      Dim zero = builder.dim(0), pairs = builder.dim(rotation.pairCount);
      Value head = builder.slice(aligned(candidate), 1, zero, builder.dim(1));
      head = builder.slice(head, 3, zero, pairs, builder.dim(rotation.stepIn(candidate)));
      return builder.reshape(head, {shapeOf(result)[0], shapeOf(result)[2], pairs});
    };
    Value input = aligned(rotation.input), cos = table(rotation.cos), sin = table(rotation.sin);
    result.replaceAllUsesWith(RopeOp::create(builder, result.getType(), input, cos, sin,
                                             rotation.pairs == llm::RopePairs::Adjacent));
  }

  GraphFacts &facts;
  Value result;
  std::optional<Elements> elements;
  Shape index;
};

/// The keys of this run, without those of earlier ones.
Value newKeys(Value keys) {
  while (keys.getDefiningOp<ReshapeOp>() && rankOf(keys.getDefiningOp()->getOperand(0)) == 4)
    keys = keys.getDefiningOp()->getOperand(0);
  if (auto append = keys.getDefiningOp<AppendOp>())
    return append.getRows();
  auto concat = keys.getDefiningOp<ConcatOp>();
  return concat && concat.getAxis() == 2 ? concat.getInputs().back() : keys;
}

} // namespace

void raiseRope(GraphFacts &facts) {
  for (AttentionOp attention : allOps<AttentionOp>(facts)) {
    for (Value heads : {Value(attention.getQueries()), newKeys(attention.getKeys())}) {
      std::optional<int64_t> size = shapeOf(heads).back().asConstant();
      if (size && *size >= 2 && *size <= maxHeadSize && !shapeOf(heads)[1].is(0))
        RopeRaising(facts, heads).run();
    }
  }
}

} // namespace ingot::raise
