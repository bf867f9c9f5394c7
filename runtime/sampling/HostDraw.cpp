#include "runtime/sampling/HostDraw.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

namespace ingot {
namespace {

constexpr float noThreshold = -std::numeric_limits<float>::infinity();
constexpr float noCandidate = -std::numeric_limits<float>::infinity();
/// For top-p, a filter is not asked about a tail that holds less than this share of what it allows.
constexpr double negligibleShare = 1e-4;

struct Candidate {
  float value;
  uint32_t token;

  /// Of two equal values, the lower token ranks higher.
  bool operator<(const Candidate &other) const {
    return value != other.value ? value < other.value : token > other.token;
  }
};

float gumbelNoise(const sampling::Draw &draw, uint32_t token) {
  uint32_t bits = noiseBits(draw, token);
  float uniform = std::min((static_cast<float>(bits) + 0.5F) * 0x1p-32F, 1 - 0x1p-24F);
  return -std::log(-std::log1p(-uniform));
}

class HostDraw {
public:
  HostDraw(const Sampler &sampler, std::span<const float> row, TokenFilter *filter)
      : draw(sampler.draw()), filter(filter), logits(row.begin(), row.end()),
        verdicts(filter ? row.size() : 0) {
    for (const sampling::Adjustment &adjustment : sampler.adjustments()) {
      // A prompt may hold tokens that the model never predicts.
      if (adjustment.token >= std::ssize(logits))
        continue;
      float &logit = logits[adjustment.token];
      logit += adjustment.bias;
      logit = logit > 0 ? logit / adjustment.repetition : logit * adjustment.repetition;
      logit -= adjustment.penalty;
      // It is no candidate even where a filter allows nothing else.
      if (adjustment.bias == suppressedBias)
        logit = noCandidate;
    }
  }

  std::optional<uint32_t> pick() {
    rank(noThreshold, [&](uint32_t token) { return logits[token]; });
    std::optional<Candidate> best = takeAllowed();
    if (!best)
      return std::nullopt;
    if (draw.inverseTemperature == 0)
      return best->token;

    greatest = best->value;
    // The greatest of the noisy scores is a draw from their softmax, whichever tokens are left out.
    rank(std::max(truncate(), greatest - draw.reach), [&](uint32_t token) {
      return (logits[token] - greatest) * draw.inverseTemperature + gumbelNoise(draw, token);
    });
    return takeAllowed().value_or(*best).token;
  }

private:
  enum class Verdict : uint8_t { Unasked, Allowed, Refused };

  template <class Value>
  void rank(float threshold, Value valueOf) {
    std::vector<Candidate> candidates;
    for (uint32_t token = 0; token < logits.size(); ++token)
      if (logits[token] >= threshold && logits[token] != noCandidate)
        candidates.push_back({valueOf(token), token});
    ranking = std::priority_queue(std::less<Candidate>(), std::move(candidates));
  }

  bool isAllowed(uint32_t token) {
    if (!filter)
      return true;
    if (verdicts[token] == Verdict::Unasked)
      verdicts[token] = filter->allows(token) ? Verdict::Allowed : Verdict::Refused;
    return verdicts[token] == Verdict::Allowed;
  }

  Candidate take() {
    Candidate top = ranking.top();
    ranking.pop();
    return top;
  }

  std::optional<Candidate> takeAllowed() {
    while (!ranking.empty())
      if (Candidate top = take(); isAllowed(top.token))
        return top;
    return std::nullopt;
  }

  double weightOf(float logit) const { return std::exp(double{logit} - greatest); }

  /// Moves the allowed logits of top-k to `kept`, and returns their weight.
  double takeTopK(std::vector<float> &kept) {
    double weight = 1;
    while (!ranking.empty() && (std::ssize(kept) < draw.topK || ranking.top().value == kept.back()))
      if (Candidate top = take(); isAllowed(top.token))
        weight += weightOf(kept.emplace_back(top.value));
    return weight;
  }

  /// Moves at least those of top-p to `kept`, and returns the weight of all that are allowed.
  double takeTopP(std::vector<float> &kept) {
    double rest = -1;
    for (uint32_t token = 0; token < logits.size(); ++token)
      if (!filter || verdicts[token] != Verdict::Refused)
        rest += weightOf(logits[token]);
    double weight = 1;
    auto isEnough = [&] {
      return filter ? rest <= negligibleShare * weight : weight >= draw.topP * (weight + rest);
    };
    while (!ranking.empty() && !isEnough()) {
      Candidate top = take();
      rest -= weightOf(top.value);
      if (isAllowed(top.token))
        weight += weightOf(kept.emplace_back(top.value));
    }
    return filter ? weight : weight + rest;
  }

  /// The least logit that top-k and top-p keep.
  float truncate() {
    bool hasTopK = draw.topK > 0 && draw.topK < std::ssize(logits);
    if (!hasTopK && draw.topP >= 1)
      return noThreshold;
    std::vector<float> kept = {greatest};
    double total = hasTopK ? takeTopK(kept) : takeTopP(kept);
    double weight = 0;
    for (float logit : kept) {
      weight += weightOf(logit);
      if (draw.topP < 1 && weight >= draw.topP * total)
        return logit;
    }
    return kept.back();
  }

  const sampling::Draw &draw;
  TokenFilter *filter;
  std::vector<float> logits;
  std::vector<Verdict> verdicts;
  std::priority_queue<Candidate> ranking;
  /// Of the allowed logits.
  float greatest = 0;
};

} // namespace

std::optional<uint32_t> drawOnHost(const Sampler &sampler, std::span<const float> logits,
                                   TokenFilter *filter) {
  return HostDraw(sampler, logits, filter).pick();
}

} // namespace ingot
