// `ingot bench`: measures prefill and decode in llama-bench's terms.
#include "runtime/cli/BenchReport.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"

#include <cstdlib>

namespace ingot::cli {

static std::vector<BenchmarkCase> listCases(const BenchOptions &options) {
  std::vector<BenchmarkCase> cases;
  for (int64_t depth : options.depths) {
    for (int64_t tokens : options.promptTokens)
      cases.push_back({.isPrompt = true, .tokens = tokens, .depth = depth});
    for (int64_t tokens : options.newTokens)
      for (int64_t sequences : options.sequences)
        cases.push_back({.tokens = tokens, .depth = depth, .sequences = sequences});
  }
  std::erase_if(cases, [](const BenchmarkCase &test) { return test.tokens == 0; });
  return cases;
}

Status bench(const BenchOptions &options) {
  std::vector<BenchmarkCase> cases = listCases(options);
  if (cases.empty())
    return fail("-p and -n are both 0, so there is nothing to measure");
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Accept));
  const schema::HeaderT &header = artifact.header();
  INGOT_ASSIGN(Capacity capacity, benchmarkCapacity(*header.decoder, cases, options.stepTokens));
  // A sample touches little of the simulator's memory, so a model of any size may have it.
  if (!options.exact)
    setenv("INGOT_SIM_MEMORY", "1048576", /*replace=*/0);
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  for (const Placement::Seat &seat : placement.seats)
    if (const driver::DeviceInfo &info = seat.device->info();
        info.simulated && info.vendor == driver::Vendor::Nvidia)
      return fail("bench cannot bound the kernels of {}: the simulator has no prices for PTX. "
                  "`ingot run --stats` counts their instructions and bytes",
                  info.label());
  if (countRanks(header) > 1)
    note("kernels, bytes and shares of the GPU's limits are those of rank 0");
  bool sample = placement.device().info().simulated && !options.exact;
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, placement, capacity,
                                           sample ? WeightData::LeaveOut : WeightData::Upload));

  BenchmarkSettings settings{.stepTokens = options.stepTokens,
                             .repetitions = options.repetitions,
                             .useGraph = !options.noGraph,
                             .pageOrder = pageOrder(options, placement.device()),
                             .sample = sample};
  INGOT_ASSIGN(auto results, runBenchmark(engine, cases, settings));
  BenchReport report{header, *header.targets[placement.target()], placement.device().info(),
                     settings, results};
  return print(options.json ? report.asJson() : report.asText());
}

} // namespace ingot::cli
