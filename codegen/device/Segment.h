// What the sampler's first kernel leaves for its second. The compiler sizes their buffer by this
// file.
#pragma once

namespace dev {

/// Sums up a run of logits. Its weight and its winner's score are relative to its greatest logit.
struct Segment {
  float greatest;
  float weight;
  float winnerScore;
  int winner;
  int nonFinite;
};

constexpr int largeVocabulary = 32768;

/// Long segments keep many loads in flight; short ones make less code.
constexpr int segmentTokens(int count) { return count >= largeVocabulary ? 256 : 64; }

} // namespace dev
