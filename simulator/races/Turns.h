// Runs a grid whose workgroups may depend on each other.
#pragma once

#include "simulator/races/Backup.h"
#include "simulator/races/Shadow.h"

namespace ingot::sim {

/// Starts the workgroups on this thread, the nth being `workgroupAt(n)`. If the card holds them
/// all, one that waits makes way for the others. `shadow` is null to skip the check for races.
Expected<Counters> runInTurns(const GridJob &job, const Memory &memory, Backup &backup,
                              Shadow *shadow, const std::function<uint64_t(uint64_t)> &workgroupAt);

} // namespace ingot::sim
