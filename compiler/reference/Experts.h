// The arithmetic of `llm.experts`.
#pragma once

#include "compiler/reference/Rows.h"

#include <functional>

namespace ingot::reference {

struct Routing {
  int64_t choices;
  bool normalized;
  /// One for each expert, or none.
  std::vector<float> scales;
};

/// Gives an expert's results for the rows that chose it.
using Expert = std::function<Rows(int64_t expert, const Rows &rows)>;

Rows mixExperts(const Rows &input, const Rows &logits, const Routing &routing, const Expert &run);

/// Adds each row of the shared expert's result, times the sigmoid of that row's one logit.
void addSharedExpert(Rows &mixed, const Rows &shared, const Rows &logits);

} // namespace ingot::reference
