// Takes apart the projections that a file holds as one tensor.
#pragma once

#include "compiler/description/Hyperparameters.h"
#include "support/Result.h"

#include <string_view>

namespace ingot {

struct ModelDescription;

/// Projections of a layer's input whose rows may lie end to end in one matrix, and so may their
/// biases. Names are without "blk.N." and ".weight".
struct Joining {
  struct Part {
    std::string_view name;
    int64_t outputs;
  };

  std::string_view name;
  std::vector<Part> parts;
};

using Joinings = std::vector<Joining> (*)(const Hyperparameters &model, const LayerSettings &layer);

/// `attn_qkv`, for a layer whose `attn_q` has this many outputs.
Joining joinedAttention(const LayerSettings &layer, int64_t queryOutputs);
std::vector<Joining> usualJoinings(const Hyperparameters &model, const LayerSettings &layer);

/// Replaces each joined tensor by its parts. Kernels lose nothing by that: projections of one input
/// share a launch anyway.
Status splitJoinedTensors(ModelDescription &model, Joinings joinings);

} // namespace ingot
