// Softmax attention over one whole sequence, a query at a time.
#pragma once

#include "compiler/reference/Rows.h"

#include <functional>
#include <optional>

namespace ingot::reference {

struct Attention {
  int64_t headSize;
  /// The mask, on positions.
  std::function<bool(int64_t query, int64_t key)> isVisible;
  double scale;
  std::optional<double> softCap;
  /// Each of these has a value for every query head, or is empty.
  std::vector<float> alibiSlopes;
  std::vector<float> sinks;

  /// A row holds `biasKeys` values for all heads, or as many for each head.
  const Rows *bias = nullptr;
  int64_t biasKeys = 0;
  /// A bias of at most this hides its key.
  double hiddenBias = 0;
};

Rows attend(const Attention &attention, const Rows &queries, const Rows &keys, const Rows &values);

} // namespace ingot::reference
