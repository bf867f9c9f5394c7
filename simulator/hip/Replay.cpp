#include "simulator/hip/Replay.h"

#include "simulator/hip/Stream.h"

#include <algorithm>
#include <ranges>

namespace ingot::sim::hip {
namespace {

/// Swaps the kept bytes with those in memory, unless that was freed.
void exchangeWithMemory(Memory &memory, Overwritten &kept) {
  const Allocation *allocation = memory.find(kept.address);
  if (!allocation || allocation->id != kept.buffer.id)
    return;
  std::vector<std::byte> present(kept.bytes.size());
  std::ignore = memory.read(kept.address, present);
  std::ignore = memory.write(kept.address, kept.bytes);
  kept.bytes = std::move(present);
}

SharedWork action(std::function<void()> body) {
  auto run = [body = std::move(body)](Stream &) {
    body();
    return Outcome();
  };
  return std::make_shared<Work>(Work{"a stale replay", std::move(run)});
}

/// The graph's work, with copies undone while it runs and made again after it.
std::vector<SharedWork> withStaleInputs(Machine &machine, const std::shared_ptr<Graph> &graph,
                                        const StaleReplay &stale) {
  Gpu &gpu = machine.gpus[graph->gpu];
  bool isStale = ++gpu.replays >= stale.first && stale.onlyGpu.value_or(graph->gpu) == graph->gpu;
  auto hidden = std::make_shared<std::vector<Overwritten>>();
  // Copies that are still queued have not been noted yet.
  auto undo = [=, &machine, &gpu, copiesAtLaunch = gpu.copies.size()] {
    if (!graph->copiesAtFirstReplay)
      graph->copiesAtFirstReplay = gpu.copies.size();
    size_t first = stale.sinceCapture ? *graph->copiesAtFirstReplay : copiesAtLaunch;
    for (size_t index = gpu.copies.size(); isStale && index > first; --index)
      if (stale.onlyCopy.value_or(index - first) == index - first)
        exchangeWithMemory(machine.memory, hidden->emplace_back(gpu.copies[index - 1]));
  };
  auto redo = [hidden, &machine] {
    for (Overwritten &kept : std::views::reverse(*hidden))
      exchangeWithMemory(machine.memory, kept);
  };

  std::vector<SharedWork> work = graph->work;
  work.insert(work.begin() + (stale.late && !work.empty()), action(undo));
  work.push_back(action(redo));
  return work;
}

} // namespace

Outcome submitReplay(Machine &machine, Stream &stream, const std::shared_ptr<Graph> &graph) {
  const std::optional<StaleReplay> &stale = machine.settings.staleReplay;
  for (const SharedWork &work : stale ? withStaleInputs(machine, graph, *stale) : graph->work)
    INGOT_SIM_CHECK(submit(machine, stream, work));
  return {};
}

void noteCopyToDevice(Machine &machine, const Stream &stream, uint64_t address, uint64_t bytes) {
  // What comes before any replay, such as a model's weights, is never hidden.
  Gpu &gpu = machine.gpus[stream.gpu];
  if (gpu.replays == 0)
    return;
  const Allocation &allocation = *machine.memory.find(address);
  Overwritten &kept = gpu.copies.emplace_back(
      Overwritten{{allocation.address, allocation.id}, address, std::vector<std::byte>(bytes)});
  std::ignore = machine.memory.read(address, kept.bytes);
}

} // namespace ingot::sim::hip
