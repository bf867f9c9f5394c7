#include "runtime/bench/Counts.h"

#include <numeric>

namespace ingot {

uint64_t LoadedBytes::total() const { return std::reduce(byWidth.begin(), byWidth.end()); }

void LoadedBytes::add(const sim::BytesByWidth &bytes, uint64_t times) {
  for (size_t width = 0; width < byWidth.size(); ++width)
    byWidth[width] += bytes[width] * times;
}

void Counts::add(const Counts &more, uint64_t times) {
  for (const auto &[mnemonic, count] : more.instructions)
    instructions[mnemonic] += count * times;
  weights.add(more.weights.byWidth, times);
  cache.add(more.cache.byWidth, times);
  other.add(more.other.byWidth, times);
  cycles.add(more.cycles, times);
}

bool Counts::hasAtomics() const {
  return std::ranges::any_of(instructions, [](const auto &instruction) {
    return instruction.first.find("_atomic_") != std::string::npos;
  });
}

static void fillIn(CountedLaunch &launch, std::span<const driver::DeviceBuffer> weights,
                   std::span<const driver::DeviceAddress> caches, driver::LaunchCounters counters) {
  Counts counts{.instructions = std::move(counters.instructions), .cycles = counters.costs.cycles};
  for (const auto &[address, bytes] : counters.bytesLoaded) {
    auto weight = std::ranges::find(weights, address, &driver::DeviceBuffer::address);
    if (weight != weights.end()) {
      counts.weights.add(bytes);
      launch.distinctWeightBytes += std::min<uint64_t>(LoadedBytes{bytes}.total(), weight->size);
    } else if (std::ranges::count(caches, address) > 0) {
      counts.cache.add(bytes);
    } else {
      counts.other.add(bytes);
    }
  }
  launch.counts = std::move(counts);
  launch.costs = counters.costs;
}

Result<std::vector<CountedLaunch>> takeCounts(const exec::Executor &executor,
                                              std::span<const exec::Call *const> calls,
                                              std::span<const driver::DeviceAddress> caches) {
  std::vector<CountedLaunch> launches;
  for (const exec::Call *call : calls)
    for (const exec::Launch &launch : call->launches)
      if (launch.runsKernel())
        launches.push_back(
            {.entry = call->entry, .launch = launch.source, .kernel = launch.kernel});
  if (!executor.device().info().simulated)
    return launches;

  INGOT_ASSIGN(auto counters, executor.device().takeCounters());
  // The runtime's own kernels are no part of the artifact's program.
  std::erase_if(counters, [](const driver::LaunchCounters &launch) {
    return launch.kernel.starts_with(ReplayCheck::kernelPrefix) ||
           launch.kernel.starts_with(TokenFeed::kernelPrefix);
  });
  if (counters.size() != launches.size())
    return fail("the simulator counted {} launches in a step of {}", counters.size(),
                launches.size());
  for (size_t index = 0; index < launches.size(); ++index)
    fillIn(launches[index], executor.weights(), caches, std::move(counters[index]));
  return launches;
}

Result<std::vector<CountedLaunch>> takeCounts(const RankEngine &engine) {
  const DeviceMemory &memory = engine.memory();
  std::vector<driver::DeviceAddress> caches = {
      memory.states.address(), memory.followerStates.address(), memory.drafterStates.address()};
  for (const driver::DeviceBuffer &pool : memory.pools)
    caches.push_back(pool.address());
  return takeCounts(engine.executor, engine.latestCalls(), caches);
}

} // namespace ingot
