// `ingot bench`: measures prefill and decode in llama-bench's terms.
#include "runtime/cli/BenchReport.h"
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"

namespace ingot::cli {

static std::vector<BenchmarkCase> listCases(const BenchOptions &options) {
  std::vector<BenchmarkCase> cases;
  for (int64_t depth : options.depths)
    for (bool isPrompt : {true, false})
      for (int64_t tokens : isPrompt ? options.promptTokens : options.newTokens)
        if (tokens > 0)
          cases.push_back({isPrompt, tokens, depth});
  return cases;
}

Status bench(const BenchOptions &options) {
  std::vector<BenchmarkCase> cases = listCases(options);
  if (cases.empty())
    return fail("-p and -n are both 0, so there is nothing to measure");
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Accept));
  const schema::HeaderT &header = artifact.header();
  INGOT_ASSIGN(Capacity capacity, benchmarkCapacity(*header.decoder, cases, options.stepTokens));
  INGOT_ASSIGN(driver::OpenedDevice opened, chooseDevice(artifact, options));
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, opened.target, *opened.device, capacity));

  BenchmarkSettings settings{.stepTokens = options.stepTokens,
                             .repetitions = options.repetitions,
                             .useGraph = !options.noGraph,
                             .pageOrder = pageOrder(options, *opened.device)};
  INGOT_ASSIGN(auto results, runBenchmark(engine, cases, settings));
  BenchReport report{header, *header.targets[opened.target], opened.device->info(), settings,
                     results};
  return print(options.json ? report.asJson() : report.asText());
}

} // namespace ingot::cli
