// Estimates what a round costs beside a step without drafts, from the artifact and its card.
//
// It takes no times, so a request that runs alone gets the same rounds in every run.
#pragma once

#include "runtime/speculation/Speculation.h"

#include <map>

namespace ingot {

class RoundCosts {
public:
  /// `programs` are those of the GPUs that a step passes in turn, and must outlive this.
  RoundCosts(std::vector<const DecoderProgram *> programs, const Speculation &speculation,
             bool isInvariant);

  struct Round {
    int64_t sequences = 1;
    /// The mean of their lengths.
    int64_t depth = 0;
    /// The longest draft, and the rows of all sequences.
    int64_t drafts = 0;
    int64_t rows = 0;
  };

  /// In steps without drafts.
  double estimate(const Round &round);
  /// The simulator has no speed. There a round costs what it does for a large model on a desktop's
  /// card, so that even tiny models are drafted for.
  static double nominal(const Round &round);

private:
  /// Of the launches, without what they read of the cache and the state.
  double secondsOf(const DecoderProgram &program, const StepEntry &step, const StepShape &shape);
  double cacheSeconds(const Round &round, bool ofDrafter) const;

  std::vector<const DecoderProgram *> programs;
  Speculation speculation;
  bool isInvariant;
  double bytesPerSecond = 1;
  double floatsPerSecond = 1;
  double int8sPerSecond = 1;
  double launchSeconds = 0;
  std::map<std::tuple<const StepEntry *, int64_t, bool>, double> known;
};

} // namespace ingot
