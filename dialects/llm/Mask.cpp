#include "dialects/llm/Mask.h"

using namespace mlir;

namespace ingot::llm {
namespace {

using Bound = std::optional<int64_t>;

Bound tighter(Bound left, Bound right) {
  return left && right ? std::min(left, right) : left ? left : right;
}

bool isWithin(Bound inner, Bound outer) { return !outer || (inner && *inner <= *outer); }

/// Two positions in one chunk of n also share a chunk of any multiple of n.
bool impliesChunk(ArrayRef<int64_t> chunks, int64_t size) {
  return llvm::any_of(chunks, [&](int64_t chunk) { return size % chunk == 0; });
}

Clause intersect(const Clause &left, const Clause &right) {
  Clause both = {.ahead = tighter(left.ahead, right.ahead),
                 .window = tighter(left.window, right.window),
                 .first = tighter(left.first, right.first),
                 .spans = left.spans || right.spans,
                 .tensor = left.tensor || right.tensor};
  auto chunks = left.chunks;
  llvm::append_range(chunks, right.chunks);
  llvm::sort(chunks);
  for (int64_t chunk : chunks)
    if (!impliesChunk(both.chunks, chunk))
      both.chunks.push_back(chunk);
  return both;
}

void addAlternative(SmallVector<Clause> &clauses, const Clause &added) {
  if (llvm::any_of(clauses, [&](const Clause &clause) { return added.implies(clause); }))
    return;
  llvm::erase_if(clauses, [&](const Clause &clause) { return clause.implies(added); });
  clauses.push_back(added);
}

Clause clauseOfTerm(MaskAttr term) {
  switch (term.getKind()) {
  case MaskKind::Full:
    return {};
  case MaskKind::Causal:
    return {.ahead = 0};
  case MaskKind::Ahead:
    return {.ahead = term.getSize()};
  case MaskKind::Window:
    return {.window = term.getSize()};
  case MaskKind::First:
    return {.first = term.getSize()};
  case MaskKind::Chunked:
    return {.chunks = {term.getSize()}};
  case MaskKind::Spans:
    return {.spans = true};
  case MaskKind::Tensor:
    return {.tensor = true};
  case MaskKind::And:
  case MaskKind::Or:
    break;
  }
  llvm_unreachable("not a single term");
}

SmallVector<MaskAttr> termsOf(MLIRContext *context, const Clause &clause) {
  SmallVector<MaskAttr> terms;
  auto add = [&](MaskKind kind, int64_t size = 0) {
    terms.push_back(MaskAttr::get(context, kind, size));
  };
  if (clause.ahead)
    add(*clause.ahead == 0 ? MaskKind::Causal : MaskKind::Ahead, *clause.ahead);
  if (clause.window)
    add(MaskKind::Window, *clause.window);
  for (int64_t chunk : clause.chunks)
    add(MaskKind::Chunked, chunk);
  if (clause.first)
    add(MaskKind::First, *clause.first);
  if (clause.spans)
    add(MaskKind::Spans);
  if (clause.tensor)
    add(MaskKind::Tensor);
  return terms;
}

} // namespace

bool Clause::implies(const Clause &other) const {
  return isWithin(ahead, other.ahead) && isWithin(window, other.window) &&
         isWithin(first, other.first) && (spans || !other.spans) && (tensor || !other.tensor) &&
         llvm::all_of(other.chunks, [&](int64_t size) { return impliesChunk(chunks, size); });
}

Bound Clause::reach() const { return chunks.empty() ? window : tighter(window, chunks.front()); }

std::optional<SmallVector<Clause>> toClauses(MaskAttr mask) {
  if (mask.getOperands().empty())
    return SmallVector<Clause>{clauseOfTerm(mask)};

  bool isAnd = mask.getKind() == MaskKind::And;
  SmallVector<Clause> clauses(isAnd ? 1 : 0);
  for (MaskAttr operand : mask.getOperands()) {
    std::optional<SmallVector<Clause>> alternatives = toClauses(operand);
    if (!alternatives)
      return std::nullopt;
    SmallVector<Clause> earlier = isAnd ? std::exchange(clauses, {}) : SmallVector<Clause>(1);
    for (const Clause &left : earlier)
      for (const Clause &right : *alternatives)
        addAlternative(clauses, intersect(left, right));
    if (clauses.size() > maxClauses)
      return std::nullopt;
  }
  return clauses;
}

MaskAttr simplify(MaskAttr mask) {
  MLIRContext *context = mask.getContext();
  auto alternatives = llvm::map_to_vector(
      *toClauses(mask), [&](const Clause &clause) { return termsOf(context, clause); });

  // Terms that every alternative has stand once, in front.
  SmallVector<MaskAttr> common = alternatives.front();
  for (ArrayRef<MaskAttr> terms : alternatives)
    llvm::erase_if(common, [&](MaskAttr term) { return !llvm::is_contained(terms, term); });
  if (alternatives.size() > 1) {
    SmallVector<MaskAttr> rests;
    for (SmallVector<MaskAttr> &terms : alternatives) {
      llvm::erase_if(terms, [&](MaskAttr term) { return llvm::is_contained(common, term); });
      rests.push_back(MaskAttr::allOf(terms));
    }
    common.push_back(MaskAttr::anyOf(rests));
  }
  return common.empty() ? MaskAttr::get(context, MaskKind::Full) : MaskAttr::allOf(common);
}

void Retention::include(AttentionOp attention) {
  if (attention.getPositions() == QueryPositions::FromZero)
    last = std::nullopt;
  SmallVector<Clause> clauses = *toClauses(attention.getMask());
  for (const Clause &clause : clauses) {
    // A step holds its spans whole, so they reach no older key. Under `causal` a span may be cut,
    // and its first part is then needed.
    if (clause.spans && clause.seesFuture() && !clause.first && clause.chunks.empty())
      continue;
    if (Bound reach = clause.reach(); reach && last)
      last = std::max(last, reach);
    else if (clause.first)
      first = std::max(first, *clause.first);
    else
      last = std::nullopt;
  }
  if (!last)
    first = 0;
}

SmallVector<CutRule> cutRules(AttentionOp attention) {
  // Positions that restart in every step mean something else once the prompt is cut.
  if (attention.getPositions() == QueryPositions::FromZero)
    return {CutRule{}};
  SmallVector<CutRule> rules;
  SmallVector<Clause> clauses = *toClauses(attention.getMask());
  for (const Clause &clause : clauses)
    if (clause.seesFuture())
      rules.push_back(
          {.atLeast = clause.first, .multiplesOf = clause.chunks, .outsideSpans = clause.spans});
  return rules;
}

} // namespace ingot::llm
