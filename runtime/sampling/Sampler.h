// One reply's sampling: turns its settings and its tokens so far into the next draw.
#pragma once

#include "artifact/Sampling.h"
#include "runtime/sampling/SamplingOptions.h"
#include "support/Result.h"

#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace ingot {

/// Fails, naming the setting, unless all are in range for a model that picks among `choices`
/// tokens.
Status checkSampling(const SamplingOptions &options, int64_t choices);

/// Tokens that the model rules out, whatever the settings.
struct Suppression {
  std::span<const uint32_t> always;
  /// Only as the first token of a reply.
  std::span<const uint32_t> first;
};

/// The bias of a suppressed token. No setting takes another token's logit as low.
inline constexpr float suppressedBias = -1e37F;

/// A draw depends on the seed and on how many came before it, so the GPU and the host pick the same
/// token from the same logits, but for rounding.
class Sampler {
public:
  /// `options` have passed `checkSampling`. With no seed, it takes a random one.
  Sampler(const SamplingOptions &options, std::optional<uint64_t> seed,
          std::span<const uint32_t> prompt = {}, Suppression suppression = {});

  /// Its row and the place of its adjustments are left to the caller.
  const sampling::Draw &draw() const { return next; }
  std::span<const sampling::Adjustment> adjustments() const { return adjusted; }

  /// The draw after so many more tokens. Its adjustments are these too, unless `isPenalized`.
  sampling::Draw drawAhead(int64_t tokens) const;
  bool isPenalized() const {
    return repetitionPenalty != 1 || frequencyPenalty != 0 || presencePenalty != 0;
  }

  /// Moves on to the next draw.
  void accept(uint32_t token);

private:
  struct Entry {
    size_t adjustment = 0;
    /// Within the window: in the reply, and in the reply or the prompt.
    int64_t uses = 0;
    int64_t occurrences = 0;
  };

  Entry &entryOf(uint32_t token);
  /// Brings a token into the window of the penalties, with a `change` of 1, or out of it.
  void count(uint32_t token, int change, bool isReply);
  void advanceKey();

  float repetitionPenalty;
  float frequencyPenalty;
  float presencePenalty;
  int64_t penaltyWindow;
  /// If the window has a length: its tokens, and how many of those are the prompt's.
  std::deque<uint32_t> window;
  int64_t promptTokensInWindow = 0;
  uint64_t counter;
  sampling::Draw next;
  std::vector<sampling::Adjustment> adjusted;
  std::unordered_map<uint32_t, Entry> entries;
  /// What the tokens that are suppressed in the first draw have after it.
  std::vector<sampling::Adjustment> afterFirst;
};

} // namespace ingot
