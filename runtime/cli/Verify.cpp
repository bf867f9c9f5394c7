// `ingot verify`: runs an artifact's self-test and reports on it.
#include "runtime/cli/Console.h"
#include "runtime/cli/Model.h"
#include "runtime/verify/SelfTest.h"

#include <fmt/format.h>

#include <cstdlib>
#include <sys/utsname.h>

namespace ingot::cli {

static std::string describeSetup(const artifact::Reader &artifact, const Placement &placement) {
  const schema::HeaderT &header = artifact.header();
  const schema::SelfTestT &test = *header.self_test;
  std::string text;
  auto field = [&](std::string_view name, const auto &value) {
    text += fmt::format("{:24} {}\n", name, value);
  };
  field("ingot", fmt::format("{}, artifact format {}", INGOT_VERSION, artifact.version()));
  if (utsname system{}; uname(&system) == 0)
    field("system", fmt::format("{} {} {}", system.sysname, system.release, system.machine));
  for (const Placement::Seat &seat : placement.seats)
    field("device", driver::describe(seat.device->info()));
  if (!placement.device().info().simulated)
    for (const std::string &library : driver::surveyDevices().notes)
      field("driver", library.substr(0, library.find('\n')));
  const char *forced = std::getenv("HSA_OVERRIDE_GFX_VERSION");
  field("HSA_OVERRIDE_GFX_VERSION", forced ? forced : "not set");
  field("model", fmt::format("{} ({})", header.name, header.architecture));
  field("target", header.targets[placement.target()]->name);
  for (const auto &setting : header.settings)
    field(setting->name, setting->value);
  field("probe",
        fmt::format("{} tokens: chunks of [{}], then one at a time; {} spans", test.tokens.size(),
                    fmt::join(test.prefill_chunks, ", "), test.spans.size()));
  field("error", "relative L2 of the worst row, with the reference's input to each layer");
  return text;
}

static std::string describeResult(const SelfTestResult &result, bool noGraph, bool wasStale) {
  constexpr std::string_view row = "{:24} {:>9}  {:>9}  {:>8}  {:21} {}\n";
  std::string text =
      "\n" + fmt::format(row, "checkpoint", "error", "tolerance", "position", "variant", "result");
  for (const Comparison &comparison : result.comparisons) {
    if (comparison.rows == 0)
      text += fmt::format(row, comparison.name, "-", "-", "-", "-", "never computed");
    else
      text += fmt::format(row, comparison.name, fmt::format("{:.2e}", comparison.error),
                          fmt::format("{:.2e}", comparison.tolerance), comparison.position,
                          comparison.variant, comparison.passes() ? "ok" : "OFF");
  }
  std::string replay =
      fmt::format("{} steps, bit-identical to plain launches", result.replayedSteps);
  if (wasStale)
    replay = "read stale inputs";
  else if (result.replayDiffersAt)
    replay = fmt::format("differs from plain launches at position {}", *result.replayDiffersAt);
  else if (result.replayedSteps == 0)
    replay = noGraph ? "not checked (--no-graph)" : "not checked (the probe has no decode step)";
  return text + fmt::format("\n{:24} {}\n", "graph replay", replay);
}

static Status check(artifact::Reader &artifact, const Placement &placement,
                    const ModelOptions &options) {
  INGOT_ASSIGN(Capacity capacity, selfTestCapacity(artifact.header()));
  INGOT_ASSIGN(Engine engine, Engine::load(artifact, placement, capacity));
  PageOrder order = options.pageOrder.value_or(PageOrder::Shuffled);
  INGOT_ASSIGN(SelfTestResult result, runSelfTest(artifact, engine, order, !options.noGraph));
  // The reference's values were read from the file all along.
  INGOT_TRY(artifact.checkData());
  INGOT_TRY(print(describeResult(result, options.noGraph, engine.sawStaleReplay())));

  for (const Comparison &comparison : result.comparisons)
    if (!comparison.passes())
      return fail("the first layer that is off is {}", comparison.name);
  if (engine.sawStaleReplay())
    return fail("the GPU's driver replays graphs on stale inputs; update it, or use --no-graph");
  if (result.replayDiffersAt)
    return fail("a second run, with graph replay, gives other logits at position {}",
                *result.replayDiffersAt);
  return {};
}

Status verify(const ModelOptions &options) {
  INGOT_ASSIGN(auto artifact, openDecoder(options.artifact, SyntheticWeights::Refuse));
  if (!artifact.header().self_test)
    return fail("{} has no self-test; compile it with --self-test", options.artifact);
  if (options.cluster)
    return fail(
        "`ingot verify` reads every GPU's memory, so it runs in one process, not under MPI");
  INGOT_ASSIGN(Placement placement, chooseDevices(artifact, options));
  // This comes first, because a GPU fault can abort the process.
  INGOT_TRY(print(describeSetup(artifact, placement)));
  Status outcome = check(artifact, placement, options);
  INGOT_TRY(print(outcome ? "\nPASS\n" : fmt::format("\nFAIL: {}\n", outcome.error().message)));
  if (!outcome)
    return fail("the self-test of {} failed: {}", options.artifact, outcome.error().message);
  return {};
}

} // namespace ingot::cli
