// The algebra of masks: a normal form, and what a runtime may conclude from it.
#pragma once

#include "dialects/llm/LlmDialect.h"

#include <optional>

namespace ingot::llm {

/// Terms that must all hold. Every term but `tensor` leaves a query one interval of keys, so a
/// clause does too, and a mask is a union of intervals.
struct Clause {
  /// k - q <= ahead. `causal` is 0.
  std::optional<int64_t> ahead;
  /// q - k < window.
  std::optional<int64_t> window;
  /// k < first.
  std::optional<int64_t> first;
  /// q / n == k / n for each n. Ascending, and none is a multiple of another.
  llvm::SmallVector<int64_t, 1> chunks;
  bool spans = false;
  bool tensor = false;

  /// Whether `other` shows every key that this shows.
  bool implies(const Clause &other) const;
  bool seesFuture() const { return ahead != 0; }
  /// The query at q sees no key at or before q - reach; absent if it may see all the way back.
  std::optional<int64_t> reach() const;
};

/// Kernels keep the bounds of each clause in registers.
inline constexpr size_t maxClauses = 16;

/// Clauses of which one must hold, none implying another; absent if there are too many.
std::optional<llvm::SmallVector<Clause>> toClauses(MaskAttr mask);

/// An equivalent mask with no redundant term.
MaskAttr simplify(MaskAttr mask);

/// The old keys that must stay in the cache. A step that starts at position q reads only keys
/// k < first or k > q - last.
struct Retention {
  int64_t first = 0;
  /// Absent if every key must stay.
  std::optional<int64_t> last = 1;

  /// Widens this to cover `attention`.
  void include(AttentionOp attention);
  bool operator==(const Retention &) const = default;
};

/// The places where a prompt may be cut without hiding a key from an earlier query: p is one if
/// any field allows it.
struct CutRule {
  std::optional<int64_t> atLeast;
  llvm::SmallVector<int64_t, 1> multiplesOf;
  bool outsideSpans = false;

  bool operator==(const CutRule &) const = default;
};

/// Rules that must all allow a cut. A mask that never sees the future has none.
llvm::SmallVector<CutRule> cutRules(AttentionOp attention);

} // namespace ingot::llm
