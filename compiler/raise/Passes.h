// Passes that find attention, norms, rope, GELU and masks among a graph's general ops.
#pragma once

#include "dialects/graph/Constant.h"

#include <mlir/Pass/PassManager.h>

namespace ingot::raise {

/// Adds all of them, in order. `constants` must outlive the run.
void addRaisingPasses(mlir::PassManager &passes, const graph::Constants &constants);

/// Registers each for `ingot-opt`, where they know no constant but those in the text.
void registerRaisingPasses();

} // namespace ingot::raise
