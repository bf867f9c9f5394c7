// `ingot bench`: measures prefill and decode in llama-bench's terms.
#include "runtime/cli/BenchReport.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"
#include "runtime/speculation/RoundCosts.h"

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

/// Adds a case with drafts for each that decodes, if its rounds fit. Returns their speculation.
static Result<Speculation> addRounds(const schema::HeaderT &header, SpeculationOptions options,
                                     std::vector<BenchmarkCase> &cases) {
  options.mostTokens = options.mostTokens.value_or(benchedDraftTokens);
  INGOT_ASSIGN(DecoderProgram program, DecoderProgram::find(header, /*target=*/0));
  INGOT_ASSIGN(Speculation speculation, Speculation::choose(program, options));
  if (speculation && header.decoder->split == schema::Split::Layers) {
    note("bench runs no rounds with drafts on a layer split");
    return Speculation();
  }
  size_t plainCases = cases.size();
  for (size_t index = 0; speculation && index < plainCases; ++index) {
    BenchmarkCase test = cases[index];
    test.drafts =
        std::min(speculation.mostTokens, speculation.mostRoundTokens / test.sequences - 1);
    if (!test.isPrompt && test.drafts > 0 && test.length() <= header.decoder->context_length)
      cases.push_back(test);
  }
  return cases.size() > plainCases ? speculation : Speculation();
}

Status bench(const BenchOptions &options) {
  std::vector<BenchmarkCase> cases = listCases(options);
  if (cases.empty())
    return fail("-p and -n are both 0, so there is nothing to measure");
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Accept));
  const schema::HeaderT &header = artifact.header();
  INGOT_ASSIGN(Speculation speculation, addRounds(header, options.speculation, cases));
  INGOT_ASSIGN(Capacity capacity, benchmarkCapacity(*header.decoder, cases, options.stepTokens));
  speculation.widen(capacity);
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
  RoundCosts costs({&engine.program()}, speculation, /*isInvariant=*/false);
  for (BenchmarkResult &result : results)
    if (const BenchmarkCase &test = result.test; test.drafts > 0)
      result.expectedSteps = costs.estimate({test.sequences, test.depth + test.tokens / 2,
                                             test.drafts, test.sequences * (test.drafts + 1)});
  BenchReport report{header, *header.targets[placement.target()], placement.device().info(),
                     settings, results};
  return print(options.json ? report.asJson() : report.asText());
}

} // namespace ingot::cli
