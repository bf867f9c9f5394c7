// Reads the DPP modifiers, which make an instruction take its first source from another lane.
#pragma once

#include "simulator/decode/Binder.h"

namespace ingot::sim {

/// Empty if the statement has none.
std::optional<LanePattern> takeDppPattern(Binder &binder);

} // namespace ingot::sim
