// Passes that find attention, norms, rope, GELU and masks among a graph's general ops, and make a
// decoder of a graph with a cache.
#pragma once

#include "dialects/graph/GraphDialect.h"

#include <mlir/Pass/PassManager.h>

namespace ingot::raise {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/raise/Passes.h.inc"

/// Adds the steps of Raising.h, in order.
void addRaisingSteps(mlir::OpPassManager &passes);
void registerRaisingSteps();

} // namespace ingot::raise
