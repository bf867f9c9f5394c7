#include "runtime/engine/Sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot {

Sampler::Sampler(const SamplingOptions &options, uint64_t seed, std::vector<uint32_t> banned)
    : options(options), random(seed), banned(std::move(banned)) {}

void Sampler::keepBest(size_t count) {
  auto end = candidates.begin() + std::min(count, candidates.size());
  std::partial_sort(candidates.begin(), end, candidates.end(), [](Candidate left, Candidate right) {
    return left.logit != right.logit ? left.logit > right.logit : left.token < right.token;
  });
  candidates.erase(end, candidates.end());
}

std::vector<double> Sampler::cumulativeWeights(double temperature) const {
  std::vector<double> sums;
  sums.reserve(candidates.size());
  double sum = 0;
  for (const Candidate &candidate : candidates) {
    sum += std::exp((double{candidate.logit} - candidates.front().logit) / temperature);
    sums.push_back(sum);
  }
  return sums;
}

uint32_t Sampler::sample(std::span<const float> logits) {
  candidates.resize(logits.size());
  for (uint32_t token = 0; token < logits.size(); ++token)
    candidates[token] = {logits[token], token};
  for (uint32_t token : banned)
    if (token < candidates.size())
      candidates[token].logit = std::numeric_limits<float>::lowest();

  if (options.temperature <= 0) {
    keepBest(1);
    return candidates.front().token;
  }
  keepBest(options.topK > 0 ? options.topK : candidates.size());
  if (options.topP < 1) {
    std::vector<double> sums = cumulativeWeights(1);
    auto last = std::ranges::lower_bound(sums, options.topP * sums.back());
    candidates.resize(last - sums.begin() + 1);
  }
  if (options.minP > 0) {
    float least = candidates.front().logit + std::log(options.minP);
    while (candidates.size() > 1 && candidates.back().logit < least)
      candidates.pop_back();
  }

  // The standard's distributions differ between libraries, and a seed should not.
  double uniform = std::ldexp(static_cast<double>(random() >> 11), -53);
  std::vector<double> sums = cumulativeWeights(options.temperature);
  return candidates[std::ranges::lower_bound(sums, uniform * sums.back()) - sums.begin()].token;
}

} // namespace ingot
