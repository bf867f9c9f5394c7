// The tokens and the time that a request has taken.
#pragma once

#include "runtime/batching/Request.h"
#include "runtime/server/Json.h"

namespace ingot::server {

/// Tokens are summed over the choices. As these run side by side, a time is that of the slowest.
struct Usage {
  /// With the cached ones.
  int64_t promptTokens = 0;
  int64_t cachedTokens = 0;
  /// With those of the reasoning.
  int64_t completionTokens = 0;
  int64_t reasoningTokens = 0;
  /// The completion's tokens but each choice's first, which comes from reading the prompt.
  int64_t decodedTokens = 0;
  int64_t draftTokens = 0;
  int64_t acceptedTokens = 0;
  double promptSeconds = 0;
  double generationSeconds = 0;

  /// A prompt counts once, however many choices it has.
  void add(const batching::Outcome &outcome, bool countsPrompt);
  double promptRate() const;
  double generationRate() const;
};

/// llama-server's `timings` and `prompt_progress`.
Json spellTimings(const Usage &usage);
Json spellProgress(const batching::Progress &progress);

} // namespace ingot::server
