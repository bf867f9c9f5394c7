#include "compiler/reference/Experts.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

namespace ingot::reference {
namespace {

struct Visit {
  int64_t row;
  double weight;
};

/// The rows that chose each expert.
std::vector<std::vector<Visit>> route(const Rows &logits, const Routing &routing) {
  std::vector<std::vector<Visit>> visits(logits.width);
  std::vector<int64_t> experts(logits.width);
  for (int64_t row = 0; row < logits.count; ++row) {
    std::span<const float> scores = logits[row];
    std::iota(experts.begin(), experts.end(), 0);
    std::ranges::sort(experts, [&](int64_t left, int64_t right) {
      std::weak_ordering order = std::weak_order(scores[left], scores[right]);
      return order > 0 || (order == 0 && left < right);
    });
    auto share = [&](int64_t expert) {
      return std::exp(double(scores[expert]) - scores[experts[0]]);
    };
    double total = 0;
    for (int64_t rank = 0; rank < (routing.normalized ? routing.choices : logits.width); ++rank)
      total += share(experts[rank]);
    for (int64_t expert : std::span(experts).first(routing.choices)) {
      double scale = routing.scales.empty() ? 1 : routing.scales[expert];
      visits[expert].push_back({row, share(expert) / total * scale});
    }
  }
  return visits;
}

} // namespace

Rows mixExperts(const Rows &input, const Rows &logits, const Routing &routing, const Expert &run) {
  std::vector<std::vector<Visit>> visitsByExpert = route(logits, routing);
  Rows result(input.count, input.width);
  for (int64_t expert = 0; expert < logits.width; ++expert) {
    const std::vector<Visit> &visits = visitsByExpert[expert];
    if (visits.empty())
      continue;
    Rows rows(std::ssize(visits), input.width);
    for (int64_t index = 0; index < rows.count; ++index)
      std::ranges::copy(input[visits[index].row], rows[index].begin());
    rows = run(expert, rows);
    for (int64_t index = 0; index < rows.count; ++index)
      for (int64_t column = 0; column < rows.width; ++column)
        result[visits[index].row][column] += visits[index].weight * rows[index][column];
  }
  return result;
}

void addSharedExpert(Rows &mixed, const Rows &shared, const Rows &logits) {
  for (int64_t row = 0; row < mixed.count; ++row) {
    double weight = 1 / (1 + std::exp(-double(logits[row][0])));
    for (int64_t column = 0; column < mixed.width; ++column)
      mixed[row][column] += weight * shared[row][column];
  }
}

} // namespace ingot::reference
