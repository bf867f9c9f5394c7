// Spreads a launch's counts over a card.
#pragma once

#include "simulator/Dispatch.h"

namespace ingot::sim {

/// How many workgroups of the launch the card can hold at once.
uint64_t workgroupsOnCard(const Kernel &kernel, const Launch &launch);

Costs costsOnCard(const Kernel &kernel, const Launch &launch, const Counters &counters);

} // namespace ingot::sim
