// Ranks how many columns of a delta net's state a group of lanes takes through a sequence.
#include "codegen/configure/Candidates.h"

namespace ingot::kernel {

/// More columns share the loads of a query and a key; fewer spread one sequence over more of the
/// GPU. The results are the same.
Candidates Tuner::operator()(const ScanProblem &problem) const {
  constexpr int64_t lanesPerComputeUnit = 128;
  int64_t lanes = problem.heads * problem.size * dev::lanesPerColumn;
  Candidates filling, others;
  for (int64_t columns : {4, 2, 1}) {
    Candidate candidate = {ScanShapeAttr::get(context, columns), static_cast<double>(columns)};
    if (lanes / columns >= target.computeUnits * lanesPerComputeUnit)
      filling.push_back(candidate);
    else
      others.insert(others.begin(), candidate);
  }
  filling.append(others);
  return filling;
}

} // namespace ingot::kernel
