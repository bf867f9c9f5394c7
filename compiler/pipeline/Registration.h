// Gives the passes and the pipelines names on `ingot-opt`'s command line.
#pragma once

namespace ingot {

void registerPassesAndPipelines();

} // namespace ingot
