// The arithmetic of `llm.delta_net`, for one whole sequence.
#pragma once

#include "compiler/reference/Rows.h"
#include "support/weights/Tensor.h"

namespace ingot::reference {

struct DeltaNetShape {
  int64_t keyHeads;
  int64_t valueHeads;
  int64_t size;
  bool grouped;
};

Rows deltaNet(const DeltaNetShape &shape, const Rows &input, const Tensor &taps, const Rows &decay,
              const Rows &rate);

} // namespace ingot::reference
