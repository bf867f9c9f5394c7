#include "runtime/decoder/LaunchWork.h"

#include <cmath>

namespace ingot {

void forEachWeightRead(const schema::HeaderT &header, const schema::LaunchT &launch,
                       int64_t multiplyAdds, const StepShape &shape,
                       const std::function<void(uint32_t, double)> &visit) {
  double stacked = 0, plain = 0;
  for (const auto &argument : launch.arguments) {
    if (argument->kind != schema::ArgumentKind::Weight)
      continue;
    if (const auto &sizes = header.weights[argument->index]->shape; sizes.size() == 3)
      stacked += static_cast<double>(sizes[0]) * sizes[1] * sizes[2];
    else if (sizes.size() == 2)
      plain += static_cast<double>(sizes[0]) * sizes[1];
  }
  auto work = static_cast<double>(multiplyAdds);
  double chosen = work / shape.tokens - plain;
  // A drafter may multiply only the first rows of a matrix.
  double used = work / std::clamp<int64_t>(shape.outputs, 1, shape.tokens) / plain;
  for (const auto &argument : launch.arguments) {
    if (argument->kind != schema::ArgumentKind::Weight)
      continue;
    const schema::WeightT &weight = *header.weights[argument->index];
    double share = weight.shape.size() == 3   ? 1 - std::pow(1 - chosen / stacked, shape.tokens)
                   : weight.shape.size() == 2 ? std::min(used, 1.0)
                                              : 1;
    visit(argument->index, static_cast<double>(weight.data->size()) * share);
  }
}

} // namespace ingot
