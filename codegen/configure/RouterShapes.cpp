// Ranks how many tokens and experts a wave of the router takes.
#include "codegen/configure/Candidates.h"
#include "codegen/configure/Variants.h"

namespace ingot::kernel {

Candidates Tuner::operator()(const RouterProblem &problem) const {
  // 64 sums, and the 16 loads that feed them, take half of a wave's registers. A few tokens need
  // more waves than that to fill the GPU.
  Candidates candidates;
  for (auto [tokens, experts] : {std::pair(8, 8), {8, 4}, {4, 4}, {4, 1}})
    candidates.push_back(
        {RouterShapeAttr::get(context, tokens, experts), static_cast<double>(tokens * experts)});
  if (problem.tokens <= maxThinRows)
    std::ranges::reverse(candidates);
  return candidates;
}

} // namespace ingot::kernel
