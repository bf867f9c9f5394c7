// Decides what each rank computes of each op, working back from the logits.
#pragma once

#include "compiler/transforms/Sharding.h"

namespace ingot::llm {

/// The steps in their order. No choice depends on the rank, so all ranks have the same collectives.
/// Fails if an op does not say how it is split or, naming the counts that work, if one cannot be
/// cut that many ways.
mlir::FailureOr<std::vector<SharedStep>> planShares(mlir::func::FuncOp decoder, int64_t ranks);

} // namespace ingot::llm
