// Chooses the length of drafts from how often they have been right, and from what they cost.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace ingot {

/// How a reply's drafts have fared lately.
class Acceptance {
public:
  /// The chance that a drafted token is right, if those before it are.
  double rate() const { return right / judged; }
  void noteRound(int64_t accepted, bool wasRefused);
  void noteStepWithoutDraft() { ++idleSteps; }
  /// Whether to try a draft that does not look worth `extraCost` steps, since texts change.
  bool isDueForTrial(double extraCost) const;

private:
  /// A reply starts as if two tokens had been judged, at a rate that is usual for a drafter.
  double right = 1.4;
  double judged = 2;
  int64_t idleSteps = 0;
  /// It doubles with each trial that fails.
  int64_t leastIdleSteps = 0;
};

struct DraftCandidate {
  const Acceptance *acceptance;
  /// Of its draft. It may be 0.
  int64_t mostTokens;
};

/// The time of a round in which the longest draft and all rows are so many, in steps of the same
/// sequences without drafts. It is infinite where there can be no such round.
using RoundCost = std::function<double(int64_t drafts, int64_t rows)>;

/// The length to which every draft is cut: the one that gives the most tokens for its time, or 0.
int64_t chooseDraftLength(std::span<const DraftCandidate> sequences, const RoundCost &costOf);

} // namespace ingot
