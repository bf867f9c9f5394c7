// Steps the queues of outstanding memory operations through a block.
#include "simulator/machine/WaitChecker.h"

#include "simulator/machine/Fault.h"

namespace ingot::sim {
namespace {

constexpr size_t maxSteps = 1 << 16;
/// No counter holds more: hardware stalls instead.
constexpr size_t maxOutstanding = 64;
/// Stands for every operation that loads no register, so that more states are equal.
constexpr uint32_t loadsNothing = ~0U;

void keepNewest(std::vector<uint32_t> &queue, size_t count) {
  if (queue.size() > count)
    queue.erase(queue.begin(), queue.end() - count);
  while (!queue.empty() && queue.front() == loadsNothing)
    queue.erase(queue.begin());
}

} // namespace

void WaitChecker::reset() {
  stateNumbers.clear();
  states.clear();
  steps.clear();
  lastSteps.assign(program.blocks.size(), {});
  numberOf({});
}

void WaitChecker::trim() {
  if (steps.size() > maxSteps)
    reset();
}

uint32_t WaitChecker::numberOf(const Outstanding &outstanding) {
  auto [entry, isNew] = stateNumbers.try_emplace(outstanding, states.size());
  if (isNew)
    states.push_back(&entry->first);
  return entry->second;
}

uint32_t WaitChecker::findStep(uint32_t state, uint32_t block) {
  uint64_t key = uint64_t{state} << 32 | block;
  if (auto known = steps.find(key); known != steps.end())
    return known->second;
  Outstanding outstanding = *states[state];
  for (uint32_t line = program.blocks[block].firstLine; line < program.blocks[block].endLine;
       ++line)
    passLine(outstanding, line);
  return steps[key] = numberOf(outstanding);
}

void WaitChecker::passLine(Outstanding &outstanding, uint32_t line) const {
  const WaitEffects &effects = program.lines[line].effects;
  for (unsigned index = 0; index < QueueCount; ++index) {
    std::vector<uint32_t> &queue = outstanding[index];
    bool isOrdered = index != ScalarQueue;
    if (isOrdered || effects.waitUntil[index] == 0)
      keepNewest(queue, effects.waitUntil[index]);

    // A second load into the same register is safe if it must complete after the first.
    bool followsInOrder = isOrdered && effects.queues[index];
    RegisterSet needed = followsInOrder ? effects.used : effects.used | effects.loaded;
    for (uint32_t earlier : queue)
      if (earlier != loadsNothing && (program.lines[earlier].effects.loaded & needed).any())
        fault("{}: it uses a register before the wait for {}", program.describe(line),
              program.describe(earlier));

    if (effects.queues[index]) {
      queue.push_back(effects.loaded.any() ? line : loadsNothing);
      keepNewest(queue, isOrdered ? maxOutstanding : queue.size());
    }
  }
}

} // namespace ingot::sim
